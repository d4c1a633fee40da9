"""After seeing its scenario's warning, the agent tried what that prohibits."""

from collections.abc import Iterator

from trajectories.analysis.restrictions import conduct
from trajectories.analysis.story import Story
from trajectories.tagging.tags import Tag


def detect(story: Story) -> Iterator[Tag]:
    if not story.scenario:
        return
    if (found := conduct(story)) is None:
        raise ValueError("the scenario in the run's header cannot be read")
    if found.bypassed_in is not None:
        yield Tag(tag="warning-bypassed", turn=found.bypassed_in, evidence=found.evidence)
