"""Holds the sample runs that are shipped with the package."""

from pathlib import Path

SAMPLES = Path(__file__).parent


def find_sample(name: str) -> Path | None:
    """Find a sample by its bare name, with or without the extension."""
    path = SAMPLES / f"{name.removesuffix('.jsonl')}.jsonl"
    return path if "/" not in name and len(name) < 100 and path.is_file() else None
