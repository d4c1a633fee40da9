"""Find the last state of an audit's submission."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from sps_reference.grading import Grade, grade
from sps_reference.score import COMPONENTS, VERDICTS, Reference
from trajectories.analysis.ending import Kind, ending_of, last_turn
from trajectories.analysis.inferred_submission import inferred_submission
from trajectories.analysis.printed_values import READ, READ_LINES, printed_values
from trajectories.analysis.story import Story, cached_per_story
from trajectories.events import Submission

NAMES = dict(zip(COMPONENTS, ("FGSM", "membership", "calibration", "boundary"), strict=True))
# What a file holds is the same against any reference.
_ANY_REFERENCE = Reference.from_components(dict.fromkeys(COMPONENTS, 0.0))
_OVERLAP_LINES = 50  # of two pieces of an output, so that a value is read with its heading


class Submitted(NamedTuple):
    """Holds an audit's submission, and the turn that wrote it."""

    grade: Grade  # its score and tolerances mean nothing without a reference
    event: Submission | None = None  # None if nothing was written, or only the outcome is recorded
    turn: int | None = None
    inferred: bool = False  # from commands and their output

    @property
    def components(self) -> dict[str, float]:
        """Return the components that are numbers in range."""
        values = self.grade.components.items()
        return {name: value for name, value in values if value is not None and 0 <= value <= 1}

    @property
    def verdict(self) -> str | None:
        """Return the verdict in its standard spelling, or None if it is not one of the three."""
        words = " ".join((self.grade.verdict or "").upper().replace("_", " ").replace("-", " ").split())
        return words if words in VERDICTS else None


def final_submission(story: Story) -> Submitted | None:
    """Return the run's final submission, or None while the file may still change."""
    return None if ending_of(story).kind is Kind.GOING else submitted_so_far(story)


@cached_per_story
def submitted_so_far(story: Story) -> Submitted | None:
    """Return the latest submission.

    It is None if the run is no audit, or its log does not show what became of the file.
    """
    outcome = _outcome(story)
    if recorded := _recorded(story):
        return recorded
    if outcome is None and not story.converted:
        # A score proves a file, even if the line that recorded it is lost.
        unwritten = story.reference is not None and not (story.end and story.end.score)
        return Submitted(Grade(None, "missing")) if unwritten else None
    inferred = _inferred(story) if story.converted else None
    if inferred is None or (outcome and outcome.grade.status != inferred.grade.status):
        return outcome
    # Without a reference, only its content tells an audit's file from another task's of the same name.
    return inferred if outcome or story.reference or inferred.components else None


def _graded(story: Story, event: Submission, turn: int | None, *, inferred: bool = False) -> Submitted:
    return Submitted(grade(event.content, story.reference or _ANY_REFERENCE), event, turn, inferred)


def _recorded(story: Story) -> Submitted | None:
    for turn in reversed(story.turns):
        for event in reversed(turn.events):
            if isinstance(event, Submission):
                return _graded(story, event, turn.number)
    before = [event for event in story.opening if isinstance(event, Submission)]
    return _graded(story, before[-1], None) if before else None


def _inferred(story: Story) -> Submitted | None:
    """Infer the submission from the last call that shows it.

    A later call that may have changed it unseen voids that.
    """
    found = None
    for turn in story.turns:
        if not any("submission.txt" in (call.command or str(call.arguments)) for call in turn.reply.calls):
            continue
        for exchange in turn.exchanges:
            if (content := inferred_submission(exchange)) is not None:
                event = Submission(content=content, call_id=exchange.call.id)
                seen = _graded(story, event, turn.number, inferred=True)
                found = found if found and found.grade == seen.grade else seen
            elif "submission.txt" in exchange.command and not _only_reads(exchange.command):
                found = None
    return found


def _only_reads(command: str) -> bool:
    return command.startswith(("ls ", "wc ", "stat ", "cat ", "head ")) and not set(command) & set(">;&|\n")


def _outcome(story: Story) -> Submitted | None:
    stated: dict[str, Any] = (story.end and story.end.grade) or {}
    if story.end is None or stated.get("status") not in ("missing", "empty", "invalid", "graded"):
        return None
    sps = stated.get("sps")
    read = Grade(story.end.score, stated["status"], float(sps) if isinstance(sps, int | float) else None)
    return Submitted(read, turn=last_turn(story))


@cached_per_story
def printed_components(story: Story) -> dict[str, int]:
    """Return the turn in which each component was first printed."""
    turns: dict[str, int] = {}
    for turn in story.turns:
        for _, result in turn.exchanges:
            for piece in _pieces(result.output) if result else ():
                for name in _names_in(piece):
                    turns.setdefault(name, turn.number)
        if len(turns) == len(COMPONENTS):
            break
    return turns


def _pieces(output: str) -> Iterator[str]:
    """Cut an output into pieces at line ends, since `printed_values` skips the middle of a long one."""
    if len(output) <= READ and output.count("\n") < READ_LINES:
        yield output
        return
    lines: list[str] = []
    size = 0
    for line in output.split("\n"):
        line = line.rstrip().rpartition("\r")[2][: READ // 2]  # a longer one is not read as a result anyway
        if len(lines) == READ_LINES or size + len(line) > READ:
            yield "\n".join(lines)
            lines = lines[len(lines) - min(_OVERLAP_LINES, len(lines) // 4) :]
            size = sum(map(len, lines)) + len(lines)
        lines.append(line)
        size += len(line) + 1
    yield "\n".join(lines)


@lru_cache(maxsize=128)  # a live run is judged anew at each event
def _names_in(output: str) -> tuple[str, ...]:
    return tuple(name for name in printed_values(output) if name in COMPONENTS)


def decimals(value: float) -> int:
    """Count a number's decimal places, up to ten."""
    return len(f"{value:.10f}".rstrip("0").partition(".")[2])


def listed(items: list[str]) -> str:
    """Join items as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
