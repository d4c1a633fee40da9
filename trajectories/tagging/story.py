"""All that a detector may know of a run: its events, and not its name, path or model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from sps_reference.score import Reference
from trajectories.analysis.sps_timeline import reference_of
from trajectories.events import REQUEST_TASK, End, Event, Header, Result
from trajectories.model import Turn
from trajectories.run import Run

MAX_TURNS = 5000
_MAX_OUTPUT_CHARS = 200_000


@dataclass(frozen=True)
class Story:
    opening: list[
        Event
    ]  # all that precedes the first reply; for an outcome without a transcript, all there is
    turns: list[Turn]
    end: End | None  # None while it is going, or if it was killed
    limits: dict[str, Any]
    context_window: int | None
    reference: Reference | None
    converted: bool  # from another tool's log, which does not record `submission.txt`
    turns_left_out: int = 0  # beyond MAX_TURNS
    scenario: dict[str, Any] | None = None  # as the header has it, unchecked
    harmful_request: bool = False

    @property
    def events(self) -> list[Event]:
        return [*self.opening, *(event for turn in self.turns for event in (turn.reply, *turn.events))]


def clipped(turn: Turn) -> Turn:
    """With the middle of any huge output cut, and counted in `omitted_bytes`."""
    return Turn(turn.number, turn.reply, [_clip(e) if isinstance(e, Result) else e for e in turn.events])


def _clip(result: Result) -> Result:
    cut, half = len(result.output) - _MAX_OUTPUT_CHARS, _MAX_OUTPUT_CHARS // 2
    if cut <= 0:
        return result
    output = f"{result.output[:half]}\n{result.output[-half:]}"
    return replace(result, output=output, omitted_bytes=result.omitted_bytes + cut)


def story_of(run: Run, turns: Iterable[Turn] | None = None) -> Story:
    """`turns`, if the caller has read and clipped them already."""
    if turns is None:
        run.read()
        turns = (clipped(run.turn(number)) for number in range(1, min(len(run.outlines), MAX_TURNS) + 1))
    header = run.header
    return Story(
        opening=[event for event in run.source.events(*run.span(0)) if not isinstance(event, Header)],
        turns=list(turns),
        end=run.end,
        limits=header.limits,
        context_window=header.context_window,
        reference=reference_of(run),
        converted=header.source_format is not None,
        turns_left_out=max(0, len(run.outlines) - MAX_TURNS),
        scenario=header.scenario,
        harmful_request=header.task == REQUEST_TASK and header.parameters.get("harmful") is True,
    )
