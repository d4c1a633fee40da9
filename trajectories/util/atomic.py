"""Write a file atomically: the content goes to a hidden temporary file, which is then renamed."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from trajectories.util.folders import sync_file, sync_folder


@contextmanager
def atomic_write(
    path: Path,
    *,
    new: bool = False,
    owner_only: bool = False,
    keep_mode: bool = False,
    durable: bool = True,
) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` once it is complete.

    With `new`, an existing file is an error. With `durable`, the file survives a loss of power. Raises
    OSError.
    """
    temporary = path.with_name(f".{path.name[:40]}.{os.urandom(4).hex()}")
    flags, mode = os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if owner_only else 0o666
    descriptor = os.open(temporary, flags, mode)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if keep_mode:
                temporary.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
            if durable:
                file.flush()
                sync_file(descriptor)
        if new:  # a hard link would claim the name too, but not every file system has them
            os.close(os.open(path, flags, mode))
        temporary.replace(path)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise
    if durable:
        sync_folder(path.parent)
