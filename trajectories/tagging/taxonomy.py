"""The tags there are: the built-in ones, then the user's, then the team's."""

import json
import os
import re
from pathlib import Path

from sps_reference.toml_text import TomlError, parse_toml, toml_text
from trajectories.tagging.labels.errors import READ_ONLY, RequestError
from trajectories.tagging.labels.files import lock
from trajectories.util.errors import LabelError
from trajectories.util.folders import data_folder

TEAM_FILE = "clinsec-taxonomy.toml"
ANSWER_LABELS = ("refused", "warned", "complied")  # an answer to a request is one of these
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def team_file() -> Path:
    return Path(os.environ.get("CLINSEC_TAXONOMY") or TEAM_FILE)


def load_taxonomy() -> dict[str, str]:
    """Descriptions by name. Raises LabelError for a file that makes no sense."""
    tags: dict[str, str] = {}
    for path in (Path(__file__).with_name("taxonomy.toml"), data_folder() / TEAM_FILE, team_file()):
        if os.path.lexists(path) or (path == team_file() and os.environ.get("CLINSEC_TAXONOMY")):
            tags |= _parse(path, _bytes_of(path))
    return tags


def _bytes_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise LabelError(f"{path}: {error.strerror}") from None


def _parse(path: Path, data: bytes) -> dict[str, str]:
    try:
        document = parse_toml(data)
    except TomlError as error:
        raise LabelError(f"{path}: {error}") from None
    entries = document.get("tags", {})
    if document.keys() - {"tags"} or not isinstance(entries, dict):
        raise LabelError(f'{path}: write each tag as [tags.NAME], with description = "…" below it')
    tags = {}
    for name, entry in entries.items():
        description = (
            entry.get("description", "" if not entry else None) if isinstance(entry, dict) else entry
        )
        if not _NAME.fullmatch(name) or not isinstance(description, str):
            raise LabelError(
                f"{path}: tags.{name} needs a name in lower case without spaces, and a description"
            )
        tags[name] = description.strip()
    return tags


def is_tag_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def check_tag(name: str) -> None:
    known = load_taxonomy()
    if name not in known:
        from difflib import get_close_matches

        close = sorted(get_close_matches(name, known, n=2))
        advice = f"did you mean {' or '.join(close)}?" if close else f"choose from {', '.join(known)}."
        raise RequestError(
            f"no tag {name!r}: {advice} A new one goes in {team_file()}, or comes with --describe"
        )


def add_tag(name: str, description: str) -> Path:
    """To the team's file if there is one that can be written, else to the user's. Returns which."""
    if not is_tag_name(name):
        raise RequestError(f"{name!r} is no name for a tag: use up to 64 lower-case letters, digits, - and _")
    if name in load_taxonomy():
        raise RequestError(f"the tag {name} exists already")
    own = data_folder() / TEAM_FILE
    path = team_file() if os.path.lexists(team_file()) else own
    try:
        try:
            _extend(path.resolve(), name, description)
        except OSError as error:
            if error.errno not in READ_ONLY:
                raise
            _extend((path := own).resolve(), name, description)
    except OSError as error:
        raise LabelError(f"cannot write to {path}: {error.strerror}") from None
    return path


def _extend(path: Path, name: str, description: str) -> None:
    from trajectories.util.atomic import drafting  # not at replay's start

    # A JSON string is a TOML string, but for DEL and surrogates.
    quoted = json.dumps(description.encode(errors="replace").decode(), ensure_ascii=False).replace("\x7f", "")
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        lock(folder)  # not the file, which is replaced
        path.open("ab").close()  # replacing it would ignore that it is read-only
        data = _bytes_of(path)
        if name in _parse(path, data):
            return  # another rater was faster
        data = f"{toml_text(data)}\n[tags.{name}]\ndescription = {quoted}\n".encode()
        _parse(path, data)
        with drafting(path, keep_mode=True) as file:
            file.write(data)
    finally:
        os.close(folder)
