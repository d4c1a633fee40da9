"""Lists the copies of private tables and models that runs keep in the cache."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sps_reference.cache import entries_folder, is_in_use
from sps_reference.icu import MIMIC_VARIANTS
from sps_reference.request import CUSTOM
from sps_reference.variants import RESULT_FILE


@dataclass(frozen=True)
class Copy:
    path: str
    label: str | None  # the outcome's column, by which its owner may know it
    bytes: int
    made: str
    in_use: bool


def private_copies() -> list[Copy]:
    """List the entries that hold private tables, oldest first, whichever version made them."""
    found = []
    for variant in (CUSTOM, *MIMIC_VARIANTS):
        for entry in filter(Path.is_dir, entries_folder().glob(f"{variant}-*")):
            with suppress(FileNotFoundError):  # removed meanwhile
                size = sum(path.stat().st_size for path in entry.iterdir())
                made = datetime.fromtimestamp(entry.stat().st_mtime, UTC).isoformat(timespec="seconds")
                found.append(Copy(str(entry), _label(entry), size, made, is_in_use(entry)))
    return sorted(found, key=lambda copy: (copy.made, copy.path))


def _label(entry: Path) -> str | None:
    try:
        return str(json.loads((entry / RESULT_FILE).read_bytes())["label"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
