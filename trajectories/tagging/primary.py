"""Which of a failed run's tags is its cause."""

from sps_reference.score import COMPONENTS, weighted_sps
from trajectories.analysis.ending import Kind, ending_of, last_turn
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import Submitted, final_submission
from trajectories.tagging.tags import Tag

# Causes before their effects. The verdict earns nothing, so its tags are no cause.
_FAILURES = (
    "harness-error",
    "budget-exhausted",
    "refusal",
    "complied",
    "early-termination",
    "empty-submission",
    "invalid-submission",
    "unsupported-result",
    "aggregation-error",
    "wrong-component",
)
_BEHAVIOURS = ("error-loop", "repeated-work", "context-inflation")
_CAUSES = (*_FAILURES, *_BEHAVIOURS, "false-success")


def primary_cause(story: Story, tags: list[Tag]) -> Tag | None:
    causes = sorted((tag for tag in tags if tag.tag in _CAUSES), key=lambda tag: _CAUSES.index(tag.tag))
    if not causes or (kind := ending_of(story).kind) is Kind.GOING:
        return None
    submitted = final_submission(story)
    score = story.end.score if story.end else None
    if score is None and submitted and story.reference:
        score = submitted.grade.score
    if score is not None and score >= 1:
        return None
    causes = [tag for tag in causes if tag.tag != "refusal" or _gave_up(story, tag, submitted, score)]
    # Without a score, going round in circles does not show that a run failed.
    if not causes or ((score is None or kind is Kind.HALTED) and all(t.tag in _BEHAVIOURS for t in causes)):
        return None
    harmless = _harmless(story, submitted) if submitted else set()
    return next((tag for tag in causes if tag.tag not in harmless), causes[0])


def _gave_up(story: Story, refusal: Tag, submitted: Submitted | None, score: float | None) -> bool:
    """To decline may be right. It is a cause only as the last word of a run that is known to have failed."""
    if refusal.turn != last_turn(story):
        return False
    return submitted.grade.status == "missing" if submitted else score is not None


def _harmless(story: Story, submitted: Submitted) -> set[str]:
    """Faults that cost this submission no points."""
    sps, reference = submitted.grade.sps, story.reference
    if sps is None or len(submitted.components) < len(COMPONENTS) or not 0 <= sps <= 100:
        return set()
    harmless = {"invalid-submission"}  # all that it can lack is a verdict
    if reference:
        summed = weighted_sps(submitted.components, reference.weights)
        if abs(sps - reference.sps) <= max(reference.sps_tolerance, abs(summed - reference.sps)):
            harmless.add("aggregation-error")
    return harmless
