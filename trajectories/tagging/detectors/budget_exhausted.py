"""A limit ended the run before it had delivered."""

from collections.abc import Iterator

from trajectories.analysis.ending import Kind, ending_of, last_turn
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import final_submission
from trajectories.tagging.detectors.early_termination import describe_progress
from trajectories.tagging.tags import Tag
from trajectories.util.formatting import plural


def detect(story: Story) -> Iterator[Tag]:
    ending = ending_of(story)
    if ending.kind is not Kind.LIMIT:
        return
    submitted, score = final_submission(story), (story.end and story.end.score) or 0
    if submitted is not None and submitted.grade.status != "missing":
        return
    if score >= 1 or (story.reference and score > 0):
        return
    turns = last_turn(story) or (story.end and story.end.turns) or 0
    evidence = f"the run reached a limit ({ending.words}) after {plural(turns, 'turn')}"
    if submitted:
        evidence += f"; {describe_progress(story, submitted)}"
    yield Tag(tag="budget-exhausted", turn=last_turn(story), evidence=evidence, inferred=ending.inferred)
