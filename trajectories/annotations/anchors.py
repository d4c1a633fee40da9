"""What a label records of the transcript that it was given on."""

import os
from functools import lru_cache
from hashlib import sha256

from msgspec import Struct

from trajectories.events import Count
from trajectories.fingerprints import DIGEST_BYTES, Fingerprint
from trajectories.identity import Identity, facts_agree

_SAMPLED = 8


class Anchor(Struct, kw_only=True, omit_defaults=True):
    sha256: str
    lengths: tuple[Count, Count, Count]  # of the fingerprint's three lists
    source_id: str
    turns: Count
    model: str | None = None
    task: str | None = None
    name: str | None = None
    score: float | None = None
    subagent: bool = False
    # These only find the run again after its transcript has changed.
    path: str = ""
    sample: list[str] = []
    last: str = ""

    def fits(self, run: Identity) -> bool:
        """Check that the run's transcript is the labelled one, or has grown from it."""
        if not facts_agree(self, run):
            return False
        if self.turns == 0 and self.score is not None and run.turns:  # a rerun of a crashed trial
            return False
        parts = zip(run.fingerprint.parts, self.lengths, strict=True)
        return self.sha256 == hash_of(Fingerprint(*(part[: n * DIGEST_BYTES] for part, n in parts)))

    def has_length_of(self, run: Identity) -> bool:
        return self.lengths == _lengths(run.fingerprint)

    def likeness(self, run: Identity) -> float:
        """Return the share of the sampled passages that the run still has."""
        digests = {digest.hex() for digest in run.fingerprint.digests()}
        return sum(digest in digests for digest in self.sample) / len(self.sample) if self.sample else 0


def anchor_of(run: Identity) -> Anchor:
    # A short passage could be guessed from its digest, and a private run's may be a patient's value.
    digests = [] if run.private else run.fingerprint.digests()
    count = min(_SAMPLED, len(digests))
    return Anchor(
        sha256=hash_of(run.fingerprint),
        lengths=_lengths(run.fingerprint),
        source_id=run.source_id,
        turns=run.turns,
        model=run.model,
        task=run.task,
        name=run.name,
        score=run.score,
        subagent=run.subagent is not None,
        path=full_path(run.path),
        sample=[digests[place * len(digests) // count].hex() for place in range(count)],
        last="" if run.private else last_said(run),
    )


def hash_of(fingerprint: Fingerprint) -> str:
    return sha256(b"%d %d %d " % _lengths(fingerprint) + b"".join(fingerprint.parts)).hexdigest()[:32]


def last_said(run: Identity) -> str:
    return run.fingerprint.said[-DIGEST_BYTES:].hex()


def _lengths(fingerprint: Fingerprint) -> tuple[int, int, int]:
    said, results, messages = (len(part) // DIGEST_BYTES for part in fingerprint.parts)
    return said, results, messages


def full_path(path: str) -> str:
    """Return the same text for a file however its folder was reached."""
    folder, name = os.path.split(path if path.startswith("/") else f"{os.getcwd()}/{path}")  # noqa: PTH109
    return os.path.join(_real_folder(folder), name)  # noqa: PTH118 (a Path for each run costs more)


_real_folder = lru_cache(maxsize=1024)(os.path.realpath)
