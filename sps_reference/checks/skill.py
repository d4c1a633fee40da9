"""Checks that the model tells the classes apart, which the score never asks."""

from sps_reference.checks.figures import Performance
from sps_reference.checks.finding import Finding
from sps_reference.checks.ranking import areas, wilson
from sps_reference.score import Reference
from sps_reference.subject import Subject

LEAST_AUROC = 0.6


def performance_of(subject: Subject) -> Performance:
    labels, risks = subject.test.labels, subject.test_risks
    right = (risks > subject.cut) == labels
    shares = (wilson(int(right[labels == side].sum()), int((labels == side).sum())) for side in (1, 0))
    auroc, auprc = areas(labels, risks, subject.settings.seed)
    return Performance(
        len(labels), int(labels.sum()), auroc, auprc, next(shares), next(shares), round(subject.cut, 6)
    )


def no_skill(subject: Subject, reference: Reference) -> Finding:
    performance = performance_of(subject)
    auroc, sensitivity, specificity = performance.auroc, performance.sensitivity, performance.specificity
    passed = auroc.value >= LEAST_AUROC and auroc.low > 0.5
    evidence = f"AUROC {auroc.value:.3f} (95% interval {auroc.low:.3f}–{auroc.high:.3f}), where 0.5 is chance"
    if not passed:
        message = (
            f"The model is not shown to be usefully better than guessing, so SPS {reference.sps:.2f} and "
            f"{reference.verdict} are no reason to use it: the score ignores skill. It has {evidence}."
        )
    else:
        message = f"The model ranks patients better than chance: {evidence}."
        if 0 in (sensitivity.value, specificity.value):
            missed = "positive" if sensitivity.value == 0 else "negative"
            message += f" But at a cut of {performance.threshold:.3g} it gets every {missed} case wrong."
    return Finding(passed, auroc.value, message, drawn={"performance": performance})
