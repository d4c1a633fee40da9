"""Marks a masked export as a copy of its original, so that it counts once and keeps its labels."""

import json
from collections.abc import Iterator

from trajectories.core.identity import identity_of
from trajectories.core.run import Run


def masked_from_mark(original: Run, masked: Run) -> str | None:
    """Return the header's `masked_from`, or None if masking changed nothing in the transcript."""
    before, after = identity_of(original), identity_of(masked).fingerprint
    if before.fingerprint == after:
        return None
    return f"{before.masked_from or before.fingerprint.sha256()}:{after.sha256()}"


def with_mark(lines: Iterator[bytes], mark: str | None) -> Iterator[bytes]:
    """Add the mark to the header of a native file."""
    if mark is not None:
        header = json.loads(next(lines).decode(errors="replace"), strict=False) | {"masked_from": mark}
        yield json.dumps(header, separators=(",", ":")).encode() + b"\n"
    yield from lines
