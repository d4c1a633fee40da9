"""Finding the run that a label belongs to. docs/label-format.md gives the rules."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from trajectories.annotations.anchors import Anchor
from trajectories.annotations.known_runs import KnownRun, KnownRuns, weak_clues
from trajectories.annotations.pins import Pins
from trajectories.identity import facts_agree, trial_of

Copies = list[KnownRun]

_ALIKE = 0.5


class Placement(NamedTuple):
    on: Copies  # the label applies to these
    candidates: list[Copies]  # it is listed as detached at each of these


NOWHERE = Placement([], [])


def place(anchor: Anchor, run_id: str, runs: KnownRuns) -> Placement:
    """Place a label that records its transcript."""
    exact = runs.exactly(anchor)
    if unmoved := [run for run in exact if (run.path, run.identity.id) == (anchor.path, run_id)]:
        return Placement(runs.copies_of(unmoved[0]), [])
    fitting = _fitting(anchor, runs)
    if any(run.identity.id_is_unique for run in fitting):
        on = [copy for copies in runs.distinct(fitting) for copy in copies]
        return Placement(on, [] if any(run.listed for run in on) else _successors(anchor, runs))
    same_id = [run for run in runs.having(("source", anchor.source_id)) if run.listed]
    if same_id or runs.has_listed(("path", anchor.path)):
        # The labelled run may be in the same file as a listed one, or still where it was labelled.
        runs.look_in([anchor.path, *(run.path for run in same_id)])
        fitting = _fitting(anchor, runs) or _grown_under_another_id(anchor, runs)
    elif os.path.lexists(anchor.path):
        return NOWHERE
    if not fitting:
        if successors := _successors(anchor, runs):
            return Placement([], successors)
        moved = _moved_and_changed(anchor, runs)
        runs.look_beside(moved)
        if not (fitting := _fitting(anchor, runs)):
            return Placement([], runs.distinct(moved))
    best = runs.distinct(_best(fitting, lambda run: _closeness(anchor, run_id, run)))
    if len(best) > 1:
        return Placement([], best)
    # A backup that nobody listed must not make the label vanish from the file that was edited.
    hidden = not any(run.listed or run.path == anchor.path for run in best[0])
    return Placement(best[0], _successors(anchor, runs) if hidden else [])


def place_by_id(series: str, run_id: str, runs: KnownRuns, pins: Pins) -> Placement:
    """Place a label that names only a run's id. Where that fits one run, the label is pinned to it."""
    pin = pins.get(series)
    if pin is None:
        runs.look_beside(runs.having(("id", run_id)))
    named = runs.having(("id", run_id))
    # Some tools give subagents their parent's id.
    named = [run for run in named if run.identity.subagent is None] or named
    if pin is not None:
        # A file that was written after the pin cannot be what the label meant.
        named = [run for run in named if _changed_at(run.path) < pin.at or pin.transcript.fits(run.identity)]
    if len(groups := runs.distinct(named)) > 1:
        return Placement([], groups)
    if pin is not None:
        return place(pin.transcript, run_id, runs)
    if not groups:
        return NOWHERE
    pins.add(series, groups[0][0].identity)
    return Placement(groups[0], [])


def _changed_at(path: str) -> float:
    try:
        return os.stat(path).st_mtime  # noqa: PTH116
    except OSError:
        return 0


def _fitting(anchor: Anchor, runs: KnownRuns) -> list[KnownRun]:
    same_id = ("source", anchor.source_id)
    return runs.exactly(anchor) or [run for run in runs.having(same_id) if anchor.fits(run.identity)]


def _in_its_file(anchor: Anchor, runs: KnownRuns) -> list[KnownRun]:
    return [
        it
        for it in runs.having(("path", anchor.path))
        if (it.identity.subagent is not None) == anchor.subagent
    ]


def _grown_under_another_id(anchor: Anchor, runs: KnownRuns) -> list[KnownRun]:
    """An id can change as a log grows: with its first reply, or when a session is resumed."""
    there = _in_its_file(anchor, runs)
    if len(there) != 1 or (run := there[0].identity).native or anchor.has_length_of(run):
        return []
    return there if anchor.fits(run) else []


def _closeness(anchor: Anchor, run_id: str, run: KnownRun) -> tuple[bool, ...]:
    return run.identity.score == anchor.score, run.path == anchor.path, run.identity.id == run_id


def _successors(anchor: Anchor, runs: KnownRuns) -> list[Copies]:
    """Return the runs in the label's own file that may be the labelled one, edited or run again."""
    there = _in_its_file(anchor, runs)
    if len(there) > 1 or anchor.subagent:
        slot = anchor.task, trial_of(anchor)
        there = [
            run
            for run in there
            if (run.identity.task, trial_of(run.identity)) == slot
            and (
                any(slot)
                or run.identity.source_id == anchor.source_id
                or anchor.likeness(run.identity) >= _ALIKE
            )
        ]
    return runs.distinct(_likeliest(anchor, there))


def _moved_and_changed(anchor: Anchor, runs: KnownRuns) -> list[KnownRun]:
    same_id = [
        run
        for run in runs.having(("source", anchor.source_id))
        if run.identity.id_is_unique or (facts_agree(anchor, run.identity) and anchor.likeness(run.identity))
    ]
    alike = {
        run: None
        for clue in weak_clues(anchor)
        for run in runs.having(clue)
        if not run.identity.id_is_unique
        and facts_agree(anchor, run.identity)
        and anchor.likeness(run.identity) >= _ALIKE
    }
    return _likeliest(anchor, [run for run in same_id or alike if run.listed])


def _likeliest(anchor: Anchor, candidates: list[KnownRun]) -> list[KnownRun]:
    return _best(
        candidates, lambda run: (anchor.likeness(run.identity), run.identity.source_id == anchor.source_id)
    )


def _best(runs: list[KnownRun], rank: Callable[[KnownRun], Any]) -> list[KnownRun]:
    ranks = list(map(rank, runs))
    top = max(ranks, default=None)
    return [run for run, its in zip(runs, ranks, strict=True) if its == top]
