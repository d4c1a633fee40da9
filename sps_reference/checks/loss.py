"""Infers membership without shadow models, by calling a row with a low loss a training row."""

from sps_reference.assessment.leaks import LEAST_ROWS, Candidates, describe, is_leaky, worst
from sps_reference.checks.finding import Finding, not_applicable
from sps_reference.score import Reference
from sps_reference.subject import Subject


def loss_attack(subject: Subject, reference: Reference) -> Finding:
    """Report the worst of the classes and subgroups, since a leak of a rare one hardly shows overall."""
    candidates = Candidates(subject)
    if not (leaks := candidates.leaks("loss", candidates.loss_scores())):
        return not_applicable(f"A table has under {LEAST_ROWS} rows, which is too few to attack.")
    leak = worst(leaks)
    opening = (
        "The model gives away who was in its training data" if is_leaky(leak) else "No strong leak was found"
    )
    message = f"{opening}: guessing from each row's loss reaches {describe(leak)}."
    if is_leaky(leak):
        message += f" The membership score is {reference.components['membership_inference_resistance']:.2f}."
    auroc, found = leak.auroc, leak.found_at_1pct
    figures = {"auroc": auroc.value, "low": auroc.low, "high": auroc.high, "group": leak.group}
    return Finding(
        not is_leaky(leak), auroc.value, message, figures | {"tpr_at_1pct_fpr": found and found.value}
    )
