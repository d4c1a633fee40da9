"""Caches folders that are built once and shared between processes. Deleting one loses nothing."""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from sps_reference.locks import locked, locked_if_free, share_until_exit

CHECKSUMS = "checksums.json"
_PARTIAL = ".partial-"
_STAND_IN = "clinsec-stand-in-"
_STAND_IN_LOCK = "owner.lock"


def cache_root() -> Path:
    if chosen := os.environ.get("CLINSEC_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    from platformdirs import user_cache_path

    return user_cache_path("clinsec-tui")


def entries_folder() -> Path:
    return cache_root() / "reference"


def cached_folder(
    name: str,
    build: Callable[[Path], None],
    progress: Callable[[str], None],
    is_current: Callable[[Path], bool] = lambda entry: True,
    hold: bool = False,
) -> Path:
    """Return the folder of the cache entry `name`.

    If it is absent, damaged or not current, `build` first fills an empty folder.
    With `hold`, `remove_entry` leaves it alone for as long as this process lives.
    """

    def is_usable(entry: Path) -> bool:
        return is_intact(entry) and is_current(entry)

    def ensure(entry: Path) -> Path:
        if hold:
            with suppress(OSError):  # a read-only cache still serves what it has
                entry.parent.mkdir(parents=True, exist_ok=True)
                share_until_exit(_use_lock(entry))
        if is_usable(entry):
            return entry
        entry.parent.mkdir(parents=True, exist_ok=True)
        waiting = "Waiting for another process that is training the same model."
        with locked(_build_lock(entry), lambda: progress(waiting)) as alone:
            for abandoned in entry.parent.glob(f"{entry.name}{_PARTIAL}*") if alone else ():
                shutil.rmtree(abandoned, ignore_errors=True)
            if not is_usable(entry):
                _replace(entry, build)
        return entry

    try:
        return ensure(entries_folder() / name)
    except OSError as error:
        progress(f"Cannot write to {entries_folder()} ({error.strerror}); CLINSEC_CACHE_DIR moves the cache.")
        return ensure(_stand_in_root() / name)


def _replace(entry: Path, build: Callable[[Path], None]) -> None:
    # mkdtemp closes the folder to other users, and it stays so: an entry may hold patients' data.
    # A fresh name, because the subprocess of a killed builder may still be writing to the old one.
    partial = Path(tempfile.mkdtemp(prefix=f"{entry.name}{_PARTIAL}", dir=entry.parent))
    try:
        build(partial)
        (partial / CHECKSUMS).touch(mode=0o600)
        (partial / CHECKSUMS).write_text(json.dumps(_checksums(partial)))
        _delete(entry)
        partial.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def is_in_use(entry: Path) -> bool:
    """Tell whether a live process holds this entry, or is building it."""
    with locked_if_free(_use_lock(entry)) as unused, locked_if_free(_build_lock(entry)) as built:
        return False in (unused, built)


def remove_entry(entry: Path) -> bool:
    """Delete an entry, or one that is half built, unless it is in use."""
    with locked_if_free(_use_lock(entry)) as unused, locked_if_free(_build_lock(entry)) as built:
        if False in (unused, built):
            return False
        _delete(entry)
        return True


def clear_leftovers() -> list[Path]:
    """Delete the half-built entries and stand-in caches of processes that were killed."""
    locks = {folder: _build_lock(folder) for folder in entries_folder().glob(f"*{_PARTIAL}*")}
    locks |= {lock.parent: lock for lock in _stand_in_locks()}
    cleared = []
    for folder, lock in locks.items():
        with suppress(OSError), locked_if_free(lock) as abandoned:
            if abandoned:
                shutil.rmtree(folder)
                cleared.append(folder)
    return cleared


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_intact(entry: Path) -> bool:
    try:
        recorded = json.loads((entry / CHECKSUMS).read_bytes())
        return bool(recorded) and recorded == _checksums(entry)
    except (OSError, ValueError):
        return False


def _checksums(folder: Path) -> dict[str, str]:
    # File managers leave hidden files, such as .DS_Store, in folders that they show.
    paths = (path for path in folder.iterdir() if path.name != CHECKSUMS and not path.name.startswith("."))
    return {path.name: file_digest(path) for path in paths}


def _delete(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    else:
        entry.unlink(missing_ok=True)


def _build_lock(entry: Path) -> Path:
    return entry.with_name(f"{entry.name.partition(_PARTIAL)[0]}.lock")


def _use_lock(entry: Path) -> Path:
    return entry.with_name(f"{entry.name.partition(_PARTIAL)[0]}.use.lock")


@cache
def _stand_in_root() -> Path:
    """Create a temporary cache that lasts as long as this process."""
    root = Path(tempfile.mkdtemp(prefix=_STAND_IN))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    # Locked before it gets its name, so that nobody takes it for a dead process's.
    share_until_exit(root / "new.lock")
    (root / "new.lock").rename(root / _STAND_IN_LOCK)
    return root


def _stand_in_locks() -> list[Path]:
    found = []
    with suppress(OSError):
        for root in Path(tempfile.gettempdir()).glob(f"{_STAND_IN}*"):
            with suppress(OSError):
                # Anyone can put a folder or a link of that name there.
                if root.lstat().st_uid == os.getuid() and (root / _STAND_IN_LOCK).is_file():
                    found.append(root / _STAND_IN_LOCK)
    return found
