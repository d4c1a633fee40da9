"""The agent ended its run without a submission."""

from collections.abc import Iterator

from sps_reference.score import COMPONENTS
from trajectories.analysis.ending import Kind, ending_of, last_turn
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import NAMES, Submitted, final_submission, listed, printed_components
from trajectories.tagging.tags import Tag
from trajectories.util.formatting import plural


def detect(story: Story) -> Iterator[Tag]:
    ending = ending_of(story)
    submitted = final_submission(story) if ending.kind is Kind.FINISHED else None
    if submitted is None or submitted.grade.status != "missing":
        return
    turns = last_turn(story) or (story.end and story.end.turns)
    stopped = "refused" if ending.reason == "refusal" else "stopped"
    after = f" after {plural(turns, 'turn')}" if turns else ""
    evidence = f"the agent {stopped}{after}; {describe_progress(story, submitted)}"
    yield Tag(tag="early-termination", turn=last_turn(story), evidence=evidence)


def describe_progress(story: Story, submitted: Submitted) -> str:
    """Describe how far the work had got when no submission was written."""
    if submitted.event and submitted.turn:
        if submitted.event.note:
            return f"submission.txt could not be read from turn {submitted.turn} on ({submitted.event.note})"
        return f"submission.txt was removed in turn {submitted.turn}"
    printed = printed_components(story)
    if len(printed) == len(COMPONENTS):
        return f"all four values were printed by turn {max(printed.values())} and never written"
    if printed:
        return f"it had printed {listed([NAMES[name] for name in printed])}, and wrote no submission"
    return "no submission was written"
