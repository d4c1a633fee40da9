"""Cache a judge's answers. They quote runs, so only their owner may read them."""

import hashlib
import json
from pathlib import Path

from sps_reference.cache import cache_root
from trajectories.tagging.judging import Judge, JudgeError, Prompt
from trajectories.tagging.judging.findings import Claim, parse_answer
from trajectories.util.atomic import atomic_write


def entry_path(judge: Judge, prompt: Prompt) -> Path:
    key = hashlib.sha256(json.dumps([judge.model, judge.origin, *prompt]).encode()).hexdigest()
    return cache_root() / "judge" / f"{key}.json"


def load(entry: Path) -> list[Claim] | None:
    """Return the cached claims, unchecked, or None if the entry is missing or damaged."""
    try:
        return parse_answer(entry.read_text("ascii"))
    except (OSError, UnicodeError, JudgeError):
        return None


def store(entry: Path, claims: list[Claim]) -> None:
    """Store the claims in the cache. Raises OSError."""
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(entry, owner_only=True) as file:
        file.write(json.dumps({"findings": claims}).encode("ascii"))
