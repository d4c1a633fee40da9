"""Checks beside the score. Importing this package loads no numerical library."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sps_reference.audit import Audit
    from sps_reference.subject import Subject

QUESTIONS = {
    "no-skill": "Does the model tell the classes apart?",
    "two-sided-attack": "Does the score hold when the attack goes the other way?",
    "impossible-values": "Could the attacked rows be real patients?",
    "boundary-saturated": "Do the walks go far enough to measure anything?",
    "ece-weights": "Is the calibration score the same with the right bin weights?",
    "loss-attack": "Are training patients hidden from a simpler attack?",
    "verdict-stability": "Would another sample give the same verdict?",
}
CHECK_IDS = tuple(QUESTIONS)


def run_checks(
    subject: "Subject", found: "Audit", progress: Callable[[str], None] | None = None
) -> tuple[list[dict[str, Any]], dict[str, dict[str, Any]]]:
    """Each check as `{id, passed, value, message}`, and details to merge into those of the audit."""
    from sps_reference.checks.running import run_all

    return run_all(subject, found.reference, progress or (lambda text: None))
