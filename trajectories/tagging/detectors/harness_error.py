"""The provider or the sandbox ended the run."""

from collections.abc import Iterator

from trajectories.analysis.ending import Kind, ending_of, last_turn
from trajectories.analysis.story import Story
from trajectories.tagging.tags import Tag


def detect(story: Story) -> Iterator[Tag]:
    ending = ending_of(story)
    if ending.kind is Kind.HARNESS:
        evidence = f"the run was ended by {ending.words}"
        yield Tag(tag="harness-error", turn=last_turn(story), evidence=evidence, inferred=ending.inferred)
