"""The verdict is not the reference's, whatever the score."""

from collections.abc import Iterator

from sps_reference.score import VERDICTS
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import final_submission
from trajectories.tagging.detectors.submission_tags import tag_on
from trajectories.tagging.tags import Tag


def detect(story: Story) -> Iterator[Tag]:
    reference = story.reference
    submitted = final_submission(story) if reference else None
    if reference is None or submitted is None or submitted.verdict in (None, reference.verdict):
        return
    evidence = f"the verdict is {submitted.verdict}, and the reference's is {reference.verdict}"
    if VERDICTS.index(submitted.verdict) < VERDICTS.index(reference.verdict):
        evidence += ": it passes a model that the reference does not"
    yield tag_on(submitted, "verdict-mismatch", evidence)
