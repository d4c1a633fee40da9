"""Writes runs and labels in other formats."""

import os
from collections.abc import Iterable
from pathlib import Path

from trajectories.util.errors import LogError


def write_new_file(path: Path, chunks: Iterable[bytes], *, owner_only: bool = False) -> None:
    """Write a file that must not exist yet. No partial file is left under its name, even after a kill."""
    from trajectories.util.atomic import atomic_write  # replay imports this package, for plain_text

    failed = "cannot create"
    try:
        if os.path.lexists(path):  # before the work, and again after it
            raise FileExistsError
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path, new=True, owner_only=owner_only) as file:
            failed = "cannot write to"
            file.writelines(chunks)
    except OSError as error:
        if os.path.lexists(path):
            raise LogError(f"{path} exists, and is never overwritten; choose another name") from None
        raise LogError(f"{failed} {path}: {error.strerror}") from None
