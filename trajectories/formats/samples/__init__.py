"""Sample runs, shipped with the package."""

from pathlib import Path

SAMPLES = Path(__file__).parent


def find_sample(name: str) -> Path | None:
    """By bare name, with or without its ending."""
    path = SAMPLES / f"{name.removesuffix('.jsonl')}.jsonl"
    return path if "/" not in name and len(name) < 100 and path.is_file() else None
