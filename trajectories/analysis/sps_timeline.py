"""Track what an agent had printed and submitted as of each turn."""

import time
from bisect import bisect_right
from typing import Any, NamedTuple

from sps_reference.errors import SpsError
from sps_reference.grading import Grade, grade
from sps_reference.score import Reference
from trajectories.analysis.inferred_submission import inferred_submission
from trajectories.analysis.printed_values import printed_values
from trajectories.core.model import Turn
from trajectories.core.run import Run
from trajectories.events import Reply, Result, Submission
from trajectories.formats.shared import coerce


class Printed(NamedTuple):
    value: float
    turn: int


class SpsState(NamedTuple):
    printed: dict[str, Printed]  # the latest of each, by component name or "sps"
    grade: Grade  # if the run had stopped here
    submitted_in: int | None  # the turn of the file's latest change
    inferred: bool = False  # from commands and their output, the file itself not being recorded


def reference_of(run: Run) -> Reference | None:
    """Return the run's reference, or None if it has none or has one of another task."""
    try:
        return Reference.from_json(run.header.reference)
    except SpsError:
        return None


def _stated_grade(score: float, stated: dict[str, Any]) -> Grade:
    """Build a grade from a record that kept the score, and perhaps the SPS, but not the file."""
    return Grade(
        score, "empty" if stated.get("status") == "empty" else "graded", coerce.amount(stated.get("sps"))
    )


class SpsTimeline:
    """Tracks the state turn by turn.

    It reads only as far as it is asked about, and keeps only the changes.
    """

    def __init__(self, run: Run, reference: Reference) -> None:
        self.reference = reference
        self._run = run
        self._read_through = 0
        self._changed_in = [0]
        self.start = SpsState({}, grade(None, reference), None)
        self._states = [self.start]
        if not run.outlines:  # an outcome without a transcript
            self.start = self._state_after(Turn(0, Reply(), list(run.source.events(*run.span(0)))))
            if self.start.grade.score is None and run.end and run.end.score is not None:
                self.start = self.start._replace(grade=_stated_grade(run.end.score, run.end.grade or {}))

    def reach(self, number: int, seconds: float = float("inf")) -> bool:
        """Read the turns before this one. Returns False if the time ran out first."""
        deadline = time.monotonic() + seconds
        while self._read_through < number - 1:
            if time.monotonic() > deadline:
                return False
            self._read_turn(self._run.turn(self._read_through + 1))
        return True

    def at(self, turn: Turn) -> SpsState:
        """Return the state at the end of a turn."""
        self.reach(turn.number)
        if turn.number > self._read_through:
            if turn.number == len(self._run.outlines):
                return self._state_after(turn)  # the last turn may still grow
            self._read_turn(turn)
        return self._states[bisect_right(self._changed_in, turn.number) - 1]

    def _read_turn(self, turn: Turn) -> None:
        state = self._state_after(turn)
        if state is not self._states[-1]:
            self._changed_in.append(turn.number)
            self._states.append(state)
        self._read_through = turn.number

    def _state_after(self, turn: Turn) -> SpsState:
        state = self._states[-1]
        for event in turn.events:
            if isinstance(event, Result) and (found := printed_values(event.output)):
                latest = {name: Printed(seen.value, turn.number) for name, seen in found.items()}
                state = state._replace(printed=state.printed | latest)
            elif isinstance(event, Submission):
                state = state._replace(grade=grade(event.content, self.reference), submitted_in=turn.number)
        # Other harnesses don't look at the file.
        for exchange in turn.exchanges if self._run.header.source_format else ():
            if (content := inferred_submission(exchange)) is not None:
                graded = grade(content, self.reference)
                if graded != state.grade:
                    state = state._replace(grade=graded, submitted_in=turn.number, inferred=True)
        return state
