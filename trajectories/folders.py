"""Where the user's own files are kept."""

import os
from contextlib import suppress
from pathlib import Path


def data_folder() -> Path:
    if chosen := os.environ.get("CLINSEC_DATA_DIR"):
        return Path(chosen)
    from platformdirs import user_data_path

    return user_data_path("clinsec-tui", appauthor=False)


def sync_folder(folder: Path) -> None:
    """Makes a new file's name last through a loss of power."""
    with suppress(OSError):  # not every file system can
        fd = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)
