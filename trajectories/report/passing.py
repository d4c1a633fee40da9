"""Which scores are passes. A score of 1 is one only where all scores lie between 0 and 1."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from trajectories.core.model_names import model_key
from trajectories.report.records import Record

Kin = tuple[object, ...]


def mark_passes(records: Sequence[Record], pass_mark: float | None) -> None:
    """Fill in `passed`, and take the cause from runs that are not known to have failed."""
    scored = [(record, record.score) for record in records if record.score is not None]
    off_scale = _off_scale(scored) if pass_mark is None else set()
    for record, score in scored:
        if pass_mark is not None:
            record.passed = score >= pass_mark
        elif not off_scale or off_scale.isdisjoint(_kin(record)):
            record.passed = score >= 1
        if record.passed is not False:
            record.cause = None


def _off_scale(scored: list[tuple[Record, float]]) -> set[Kin]:
    """Return all that links a run, through any others, to a score outside 0 to 1."""
    waiting = [kin for record, score in scored if not 0 <= score <= 1 for kin in _kin(record)]
    members: dict[Kin, list[Record]] = defaultdict(list)
    for record, _ in scored if waiting else ():
        for kin in _kin(record):
            members[kin].append(record)
    found = set()
    while waiting:
        found.add(kin := waiting.pop())
        waiting += [other for record in members.pop(kin, ()) for other in _kin(record)]
    return found


def _kin(record: Record) -> Iterator[Kin]:
    """Yield what puts runs on one scale: their file, their model and set-up, or their task."""
    run = record.entry.summary
    yield "file", run.path
    yield "row", model_key(run.model), record.setup
    if record.variant is not None:
        yield "task", run.format, record.variant
