"""Reads and removes files that an agent controls."""

from __future__ import annotations

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

MAX_FILE_BYTES = 1_048_576
ABSENT, CONTENT, REFUSED = b"-", b"+", b"!"

_KINDS = {stat.S_IFLNK: "a symbolic link", stat.S_IFIFO: "a named pipe", stat.S_IFDIR: "a folder"}


def read_untrusted(path: Path) -> bytes:
    """Return a status byte, followed by the file's bytes or by why it was refused."""
    try:
        kind = stat.S_IFMT(path.lstat().st_mode)
        if kind != stat.S_IFREG:
            return REFUSED + f"is {_KINDS.get(kind, 'not a regular file')}".encode()
        # The flags hold even if a background job has swapped the file since that check.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1) or b""
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError as error:
        return REFUSED + f"cannot be opened ({error.strerror})".encode()
    if len(data) > MAX_FILE_BYTES:
        return REFUSED + f"is larger than {MAX_FILE_BYTES:,} bytes".encode()
    return CONTENT + data


def remove_tree(root: Path) -> None:
    """Remove a folder, including anything in it that was made unreadable or read-only."""
    for parent, folders, _ in os.walk(root):
        for folder in (Path(parent, name) for name in folders):
            with suppress(OSError):
                if not folder.is_symlink():
                    folder.chmod(0o700)
    shutil.rmtree(root, ignore_errors=True)
