"""Reads a companion file, which is a JSON file that lies beside a log."""

import os
import stat
from pathlib import Path
from typing import Any

from trajectories.formats.shared.logfile import LogFile
from trajectories.util.errors import LogError
from trajectories.util.limits import MAX_COMPANION_BYTES

Stamp = tuple[int, int, int]


def stamp(path: Path) -> Stamp | None:
    """Return a value that changes when the file does, or None unless it is a regular file.

    Reading a pipe would block.
    """
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_size, status.st_mtime_ns, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def is_broken_link(path: Path) -> bool:
    return os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114 (Path's may raise)


def read_json(path: Path) -> tuple[Any, str | None]:
    """Return a file's value, and what is wrong with the file. Both are None if the file is absent."""
    found = stamp(path)
    if found is None:
        return None, None
    if found[0] > MAX_COMPANION_BYTES:
        return None, f"larger than the limit of {MAX_COMPANION_BYTES // 2**20} MiB"
    try:
        file = LogFile(path)
        value = file.document
    except LogError as error:
        return None, str(error)
    except OSError as error:
        return None, error.strerror or str(error)
    return value, file.problems[0].detail if file.problems else "not valid JSON" if value is None else None
