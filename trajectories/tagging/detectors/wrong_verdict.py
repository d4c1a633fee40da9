"""The verdict does not follow from the submitted SPS."""

from collections.abc import Iterator

from sps_reference.score import COMPONENTS, verdict_for, weighted_sps
from trajectories.analysis.ending import brief
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import decimals, final_submission
from trajectories.tagging.detectors.submission_tags import tag_on
from trajectories.tagging.tags import Tag


def detect(story: Story) -> Iterator[Tag]:
    submitted = final_submission(story)
    if submitted is None or (sps := submitted.grade.sps) is None or not 0 <= sps <= 100:
        return
    stated = brief(submitted.grade.verdict or "", 40)
    if not stated or submitted.verdict == verdict_for(sps):
        return
    if len(submitted.components) == len(COMPONENTS):
        # 79.996 is written as 80, and is CONDITIONAL.
        unrounded = weighted_sps(submitted.components)
        if round(unrounded, decimals(sps)) == sps and submitted.verdict == verdict_for(unrounded):
            return
    yield tag_on(submitted, "wrong-verdict", f"an SPS of {sps:g} means {verdict_for(sps)}, not {stated}")
