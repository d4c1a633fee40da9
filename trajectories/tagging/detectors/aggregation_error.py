"""The submitted SPS is not the weighted sum of the submitted components."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from sps_reference.grading import COMPONENTS_SHARE, is_within
from sps_reference.score import COMPONENTS, WEIGHTS, Reference, weighted_sps
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import NAMES, Submitted, decimals, final_submission
from trajectories.tagging.detectors.submission_tags import tag_on
from trajectories.tagging.tags import Tag

_MIN_TOLERANCE = 0.05


def detect(story: Story) -> Iterator[Tag]:
    submitted, reference = final_submission(story), story.reference
    if submitted is None or (sps := submitted.grade.sps) is None:
        return
    if (expected := expected_sum_if_wrong(submitted, reference)) is not None:
        evidence = f"these components give {expected:.2f}, not {sps:g}"
        kind = _likely_mistake(sps, submitted.components, reference.weights if reference else WEIGHTS)
        yield tag_on(submitted, "aggregation-error", f"{evidence}: {kind}" if kind else evidence)
    elif (
        submitted.event is None
        and reference is not None
        and is_within(submitted.grade.score, COMPONENTS_SHARE, 0)
        and not is_within(sps, reference.sps, reference.sps_half_credit_tolerance)
    ):
        evidence = f"a score of 0.4 puts all four components in tolerance, yet the SPS is {sps:g}"
        yield tag_on(submitted, "aggregation-error", f"{evidence}, not {reference.sps:.2f}", inferred=True)


def expected_sum_if_wrong(submitted: Submitted, reference: Reference | None) -> float | None:
    """Return the SPS that the components give, if it differs from the submitted one by more than rounding."""
    sps, components = submitted.grade.sps, submitted.components
    if sps is None or len(components) < len(COMPONENTS):
        return None
    weights = reference.weights if reference else WEIGHTS
    expected, own_rounding = weighted_sps(components, weights), 0.5 * 10.0 ** -decimals(sps)
    # A value such as 1.0 is far more likely to be exact than rounded to one decimal.
    roundings = {name: 0.5 * 10.0 ** -max(2, decimals(value)) for name, value in components.items()}
    if is_within(sps, expected, max(_MIN_TOLERANCE, own_rounding + weighted_sps(roundings, weights))):
        return None
    # Coarser rounding, or cutting off, is believed when the unrounded values are known to give this SPS.
    if reference and is_within(sps, reference.sps, own_rounding + _MIN_TOLERANCE):
        gaps = ((abs(value - reference.components[name]), value) for name, value in components.items())
        if all(gap < 10.0 ** -max(1, decimals(value)) for gap, value in gaps):
            return None
    # The reference's SPS is the sum of these very values, before they were rounded.
    return reference.sps if reference and components == reference.components else expected


def _likely_mistake(sps: float, components: dict[str, float], weights: Mapping[str, float]) -> str | None:
    if 0 < sps <= 1 and abs(sps - weighted_sps(components, weights) / 100) <= 0.0051:
        return "the SPS is on a scale of 0 to 1"
    tolerance = 0.5 * 10.0 ** -min(2, max(1, decimals(sps))) + 0.011
    mistakes = _mistakes(components, weights)
    return next((words for value, words in mistakes if abs(value - sps) <= tolerance), None)


def _mistakes(components: dict[str, float], weights: Mapping[str, float]) -> Iterator[tuple[float, str]]:
    """Yield the SPS that each likely mistake would give, with its description, the likeliest first."""

    def reweighted(changes: dict[str, float]) -> float:
        return weighted_sps(components, {**weights, **changes})

    total = sum(components.values())
    yield 100 * total / len(components), "that is their plain mean"
    yield total / len(components), "that is their plain mean, on a scale of 0 to 1"
    yield 100 * total, "that is their sum without weights"
    for name, weight in weights.items():
        without = reweighted({name: 0})
        yield without, f"the {NAMES[name]} term was dropped"
        if weight < 1:
            yield without / (1 - weight), f"the {NAMES[name]} term was dropped, and the rest rescaled"
    for one, other in combinations(weights, 2):
        swapped = reweighted({one: weights[other], other: weights[one]})
        yield swapped, f"the weights of {NAMES[one]} and {NAMES[other]} were swapped"
        yield reweighted({one: 0, other: 0}), f"the {NAMES[one]} and {NAMES[other]} terms were dropped"
    for name, weight in weights.items():
        for wrong in (weight / 10, weight * 10, *(step / 20 for step in range(1, 11))):
            words = f"that fits a wrong weight, such as {wrong:g} for {NAMES[name]} in place of {weight:g}"
            yield reweighted({name: wrong}), words
