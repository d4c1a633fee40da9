"""Print a run's events as progress lines on stderr."""

from pathlib import Path

from engine.live.host import Listener
from trajectories import Exchange
from trajectories.analysis import wording
from trajectories.core.headline import headline
from trajectories.events import Call, End, Event, Intervention, Notice, Reply, Result, Submission
from trajectories.util import formatting
from trajectories.util.text import one_line
from tui.cli import output

_LINE_LENGTH = 90


def event_lines(event: Event) -> list[str]:
    """Describe an event in a few short lines."""
    match event:
        case Reply():
            context = formatting.tokens(event.usage.input_tokens if event.usage else None)
            said = one_line(event.text.strip().partition("\n")[0], _LINE_LENGTH)
            calls = [f"  $ {headline(Reply(calls=[call]))[:_LINE_LENGTH]}" for call in event.calls]
            return [f"turn {event.turn} · context {context}" + (f" · {said}" if said else ""), *calls]
        case Result():
            return [f"  {wording.outcome(Exchange(Call(id=event.call_id, tool=''), event)) or 'done'}"]
        case Submission():
            return [f"  {one_line(wording.submission_change(event))}"]
        case Intervention():
            return [f"  {one_line(wording.intervention(event))}"]
        case Notice():
            return [f"  {one_line(event.kind)}: " + event.text[:2000].replace("\n", "\n    ")]
        case End():
            return [one_line(wording.ending(event))]
    return []


class ProgressLines(Listener):
    path = Path()

    def progress(self, text: str) -> None:
        output.note(text)

    def started(self, path: Path) -> None:
        self.path = path
        output.note(f"recording to {path}")

    def event(self, event: Event) -> None:
        for line in [] if event.inherited else event_lines(event):
            output.note(line)

    def phase(self, phase: str, detail: str) -> None:
        if phase in ("approval", "paused"):
            output.note(f"  waiting for you ({phase}): clinsec-tui watch {self.path}")
        elif phase == "rebuilding":
            output.note(f"rebuilding the workspace: {detail}")
