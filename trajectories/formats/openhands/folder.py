"""Reads a V1 conversation as the SDK stores it: `events/event-NNNNN-ID.json` and `base_state.json`."""

import re
from functools import lru_cache
from pathlib import Path

from trajectories.formats.openhands.shapes import Record, is_v1
from trajectories.formats.shared import coerce, companions
from trajectories.formats.shared.logfile import LogFile

_EVENT_FILE = re.compile(r"event-(\d{5,12})-(.+)\.json")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def holds_one_event(log: LogFile) -> bool:
    """Check for an event file. The SDK's naming is enough, so a damaged first file does not hide the run."""
    named = _EVENT_FILE.fullmatch(log.path.name)
    return named is not None and bool(_UUID.fullmatch(named[2]) or is_v1(coerce.mapping(log.document)))


def is_first(log: LogFile) -> bool:
    if log.path.name.startswith("event-00000-"):
        return True
    folder = log.path.parent.resolve()
    first = _first_name(folder, folder.stat().st_mtime_ns)
    log.companion(folder / first)  # once that is gone, this file may be the first
    return first == log.path.name


@lru_cache(maxsize=8)
def _first_name(folder: Path, _changed_at: int) -> str:
    return next(iter(_names(folder)), "")


def _names(folder: Path) -> list[str]:
    named = filter(None, (_EVENT_FILE.fullmatch(path.name) for path in folder.iterdir()))
    numbered = ((int(match[1]), match[0]) for match in named)
    return [name for _, name in sorted(numbered)]


def read(log: LogFile) -> tuple[list[Record], Record]:
    """Return the events, and the conversation's state if its file is there."""
    folder = log.companion(log.path.parent.resolve())
    log.problems.clear()  # this file is read again, with the others
    events = [_read_one(log, folder / name) for name in _names(folder)]
    return list(filter(None, events)), _read_one(
        log, folder.parent / "base_state.json"
    ) if folder.name == "events" else {}


def _read_one(log: LogFile, path: Path) -> Record:
    value, fault = companions.read_json(log.companion(path))
    if fault:
        log.problems.append(log.problem(None, f"{path.name}: {fault}"))
    return coerce.mapping(value)
