"""Counting each run once, whatever copies of it a list holds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from trajectories.catalog import Entry
from trajectories.identity import Identity, group_copies
from trajectories.model_names import model_key

T = TypeVar("T")


class Counted(NamedTuple, Generic[T]):
    runs: list[T]  # the fullest copy of each
    duplicates: int
    subagent_files: list[T]  # runs that another of the list holds as a subagent


def count_once(items: Sequence[T], entry_of: Callable[[T], Entry]) -> Counted[T]:
    each_once = {entry_of(item).key: item for item in items}.values()
    groups = group_copies(each_once, lambda item: entry_of(item).identity)
    fullest = [
        copies[0] if len(copies) == 1 else max(copies, key=lambda it: _fullness(entry_of(it)))
        for copies in groups
    ]
    held: dict[str, list[Identity]] = defaultdict(list)
    for item in fullest:
        for subagent in entry_of(item).subagents:
            held[subagent.identity.source_id].append(subagent.identity)
    counted: Counted[T] = Counted([], len(items) - len(fullest), [])
    for item in fullest:
        run = entry_of(item).identity
        is_held = any(_is_file_of(run, subagent) for subagent in held.get(run.source_id, ()))
        (counted.subagent_files if is_held else counted.runs).append(item)
    return counted


def distinct(entries: Sequence[Entry]) -> Counted[Entry]:
    return count_once(entries, lambda entry: entry)


def _fullness(entry: Entry) -> tuple[int, bool, bool, int]:
    run = entry.summary
    length = sum(map(len, entry.identity.fingerprint.parts))
    return length, run.score is not None, run.stop_reason is not None, run.subagent_turns


def _is_file_of(run: Identity, subagent: Identity) -> bool:
    if run.path == subagent.path:
        return False
    # A parent's log may hold only a part of what the subagent's own file does.
    return run.id_is_unique or (subagent.turns > 0 and run.fingerprint.begins_with(subagent.fingerprint))


def name_missing_models(entries: Sequence[Entry]) -> None:
    """Give a trial that crashed before any reply the model of its file or folder, if that has just one.

    Some logs name the model only in its replies, and the trial would else drop out of that model's rate.
    """
    unnamed = [entry.summary for entry in entries if entry.summary.model is None and not entry.summary.turns]
    models: dict[tuple[str, str], dict[str | None, str | None]] = defaultdict(dict)
    for run in (entry.summary for entry in entries if unnamed and entry.summary.turns):
        for place in _places(run.path):
            models[run.format, place][model_key(run.model)] = run.model
    for run in unnamed:
        found = next(filter(None, (models[run.format, place] for place in _places(run.path))), {})
        run.model = next(iter(found.values())) if len(found) == 1 else None


def _places(path: str) -> Iterable[str]:
    return path, path.rpartition("/")[0]
