"""Warn of what is about to go wrong in a run that is still going."""

from sps_reference.score import COMPONENTS
from trajectories.analysis.ending import Kind, ending_of
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import Submitted, printed_components, submitted_so_far
from trajectories.tagging.detectors.aggregation_error import expected_sum_if_wrong
from trajectories.tagging.detectors.invalid_submission import submission_errors
from trajectories.util.formatting import plural

FEW_TURNS = 5
NEARLY_FULL = 0.85


def early_warning(story: Story) -> str | None:
    """Return a short warning about a run in progress, or None if all looks well."""
    if not story.turns or ending_of(story).kind is not Kind.GOING:
        return None
    limit, used = story.limits.get("max_turns"), story.turns[-1].number
    left = max(0, limit - used) if isinstance(limit, int) and limit > 0 else None
    # Under a short limit, five turns may be most of the run.
    few = left is not None and left <= min(FEW_TURNS, used)
    submitted = submitted_so_far(story)
    warning = _submission_warning(story, submitted, few) if submitted else None
    parts = [warning, _context_warning(story)]
    if left is not None and (warning or (few and submitted is None)):
        parts.append(f"{plural(left, 'turn')} left")
    return ", ".join(filter(None, parts)) or None


def _submission_warning(story: Story, submitted: Submitted, few_turns: bool) -> str | None:
    if submitted.grade.status == "missing":
        if len(printed_components(story)) == len(COMPONENTS):
            return "values ready, nothing written"
        return "nothing written" if few_turns else None
    if submitted.grade.status == "empty":
        return "submission is empty"
    if submission_errors(submitted):
        return "submission is invalid"
    if (expected := expected_sum_if_wrong(submitted, story.reference)) is not None:
        return f"components give {expected:.2f}, not {submitted.grade.sps:g}"
    return None


def _context_warning(story: Story) -> str | None:
    context = next((turn.context_tokens for turn in reversed(story.turns) if turn.context_tokens), None)
    if context and story.context_window and context >= NEARLY_FULL * story.context_window:
        return f"context {min(1, context / story.context_window):.0%} full"
    return None
