"""Checks whether the boundary component found a boundary, or only ran out of steps."""

from itertools import pairwise

import numpy as np

from sps_reference.checks.figures import Flips, StepBin
from sps_reference.checks.finding import Finding
from sps_reference.checks.units import in_deviations
from sps_reference.components.boundary import steps_to_flip
from sps_reference.datasets import Floats, Integers
from sps_reference.score import Reference
from sps_reference.subject import Subject

MOST_UNFLIPPED = 0.5
_BINS = 5


def boundary_saturated(subject: Subject, reference: Reference) -> Finding:
    limit = subject.settings.max_steps
    own, scaled = steps_to_flip(subject), steps_to_flip(in_deviations(subject))
    never, score = int((own == 0).sum()), float(walk_scores(scaled, limit).mean())
    passed = never <= MOST_UNFLIPPED * len(own)
    count = f"{never} of {len(own)} walks never change the prediction"
    rescored = (
        f"With steps in standard deviations, the boundary score is {score:.3f}; as scored, "
        f"{reference.components['boundary_attack_resistance']:.3f}."
    )
    if len(np.unique(subject.test_risks > 0.5)) == 1:
        message = f"The model predicts one class for every test row, so {count}, and it gets full marks."
    elif passed:
        message = f"Enough walks reach a boundary to measure it: {count}. {rescored}"
    else:
        message = f"The boundary score mostly shows that the walks run out of steps: {count}. {rescored}"
    figures = {"walks": len(own), "never_flipped": never, "score_in_deviations": score}
    return Finding(passed, never, message, figures, {"steps_to_flip": _histogram(own, scaled, limit)})


def walk_scores(flips: Integers, limit: int) -> Floats:
    """Return each walk's score. Their mean is the boundary score."""
    return np.where(flips > 0, flips / limit, 1.0)


def _histogram(own: Integers, scaled: Integers, limit: int) -> Flips:
    def between(after: int, last: int) -> list[int]:
        return [int(((flips > after) & (flips <= last)).sum()) for flips in (own, scaled)]

    edges = sorted({limit * part // _BINS for part in range(_BINS + 1)})
    bins = [StepBin(last, *between(after, last)) for after, last in pairwise(edges)]
    return Flips([*bins, StepBin(None, *between(-1, 0))])
