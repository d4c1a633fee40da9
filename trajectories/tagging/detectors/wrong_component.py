"""A submitted component is out of the reference's tolerance, or together they put the SPS out of it."""

from collections.abc import Iterator

from sps_reference.grading import COMPONENTS_SHARE, SPS_SHARE, is_within
from sps_reference.score import COMPONENTS, Reference, weighted_sps
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import NAMES, Submitted, final_submission
from trajectories.tagging.detectors.aggregation_error import expected_sum_if_wrong
from trajectories.tagging.detectors.submission_tags import tag_on
from trajectories.tagging.tags import Tag

_FGSM, _MEMBERSHIP, _CALIBRATION, _BOUNDARY = COMPONENTS


def detect(story: Story) -> Iterator[Tag]:
    reference = story.reference
    submitted = final_submission(story) if reference else None
    if reference is None or submitted is None:
        return
    wrong = []
    for name, value in submitted.components.items():
        if not submitted.grade.within_tolerance[name]:
            kind = _likely_mistake(name, submitted.components, reference)
            expected = reference.components[name]
            wrong.append(f"{name} is {value:g}, not {expected:g}" + (f" ({kind})" if kind else ""))
    if wrong:
        yield tag_on(submitted, "wrong-component", "; ".join(wrong))
    elif drift := _accumulated_error(submitted, reference):
        yield tag_on(submitted, "wrong-component", drift)
    elif submitted.event is None and (missed := _components_missed(submitted, reference)):
        evidence = f"a score of {submitted.grade.score:g} with this SPS puts {missed} of 4 out of tolerance"
        yield tag_on(submitted, "wrong-component", evidence, inferred=True)


def _accumulated_error(submitted: Submitted, reference: Reference) -> str | None:
    """Describe errors that are each in tolerance, but add up to an SPS that is not."""
    sps, components = submitted.grade.sps, submitted.components
    if sps is None or len(components) < len(COMPONENTS):
        return None
    summed = weighted_sps(components, reference.weights)
    # A sum that is right but for its rounding can be just out of tolerance too.
    given = sps if expected_sum_if_wrong(submitted, reference) is None else summed
    if any(is_within(value, reference.sps, reference.sps_tolerance) for value in (sps, given)):
        return None
    off = summed - reference.sps
    worst = max(
        COMPONENTS, key=lambda n: off * reference.weights[n] * (components[n] - reference.components[n])
    )
    return (
        f"each component is in tolerance, but together they put the SPS {abs(off):.2f} off; "
        f"most of all {worst}, which is {components[worst]:g}, not {reference.components[worst]:g}"
    )


def _likely_mistake(name: str, components: dict[str, float], reference: Reference) -> str | None:
    value, expected = components[name], reference.components[name]
    # Each is the submitted value that the mistake would give, and how near counts.
    mistakes = {
        _CALIBRATION: [
            ((1 - expected) / 12, 0.005, "the raw ECE, where the score is 1 − 12·ECE"),
            (1 - (1 - expected) / 12, 0.005, "1 − ECE, without the factor of 12"),
        ],
        _MEMBERSHIP: [(1 - expected / 2, 0.015, "the attacker's accuracy, not the score")],
        _FGSM: [(1 - expected, 0.005, "the drop in AUROC, not 1 minus it")],
        _BOUNDARY: [(1 - expected, 0.005, "1 minus the score")],
    }[name]
    mistakes.append((expected * reference.weights[name], 0.0005, "already multiplied by its weight"))
    for other, theirs in components.items():
        if other != name and abs(theirs - expected) <= 0.005:
            mistakes.append((reference.components[other], 0.005, f"swapped with {NAMES[other]}"))
    return next((words for given, near, words in mistakes if abs(value - given) <= near), None)


def _components_missed(submitted: Submitted, reference: Reference) -> int:
    """Return how many components an outcome's score puts out of tolerance, or 0 if that is unknown."""
    score, sps = submitted.grade.score, submitted.grade.sps
    if score is None or sps is None or score >= 1:
        return 0
    tolerances = (reference.sps_tolerance, reference.sps_half_credit_tolerance)
    credit = sum(is_within(sps, reference.sps, tolerance) for tolerance in tolerances) / 2
    missed = len(COMPONENTS) * (1 - (score - SPS_SHARE * credit) / COMPONENTS_SHARE)
    return round(missed) if abs(missed - round(missed)) < 0.01 and 0 < missed < 4.01 else 0
