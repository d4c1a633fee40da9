"""Whether the model tells the classes apart, and does so at its threshold."""

from sps_reference.assessment.result import Outcome, Part, with_interval
from sps_reference.checks.figures import Performance
from sps_reference.checks.skill import LEAST_AUROC
from sps_reference.subject import Subject

LEAST_MARGIN = 0.05  # of sensitivity over the rate of false alarms
LEAST_POSITIVES = 10
RULE = (
    f"It passes if the AUROC's interval lies above {LEAST_AUROC}, under which a model is seldom of use, "
    "and fails if it lies below. It also fails if, at a chosen threshold, its rate of alarms is under "
    f"{LEAST_MARGIN:.0%} higher for positives than for negatives."
)


def assess_skill(subject: Subject, found: Performance) -> Part:
    auroc = found.auroc
    evidence = (
        f"AUROC is {auroc.value:.3f} ({auroc.low:.3f}–{auroc.high:.3f}). At a threshold of "
        f"{found.threshold:.3g} it finds {with_interval(found.sensitivity)} of the positives, and clears "
        f"{with_interval(found.specificity)} of the negatives."
    )
    if subject.threshold is None:
        evidence += " That threshold is the default; give the one in use with --threshold."
    return Part("skill", *_judged(found, chosen=subject.threshold is not None), evidence, RULE)


def _judged(found: Performance, *, chosen: bool) -> tuple[Outcome, str]:
    auroc = found.auroc
    if auroc.high < LEAST_AUROC:
        return "failed", f"it ranks patients little better than chance, at AUROC {auroc.value:.2f}"
    if chosen and found.sensitivity.high + found.specificity.high - 1 < LEAST_MARGIN:
        return "failed", f"its threshold of {found.threshold:.3g} hardly tells positives from negatives"
    if min(found.positives, found.rows - found.positives) < LEAST_POSITIVES:
        return "inconclusive", f"the test table has under {LEAST_POSITIVES} rows of one class"
    if auroc.low < LEAST_AUROC:
        return "inconclusive", f"its AUROC of {auroc.value:.2f} is not shown to be above {LEAST_AUROC}"
    return "passed", f"it ranks patients at AUROC {auroc.value:.2f}"
