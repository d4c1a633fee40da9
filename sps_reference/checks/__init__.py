"""Declares the checks that say how far the score can be trusted. Loads no numerical library."""

from typing import NamedTuple


class CheckDefinition(NamedTuple):
    id: str
    function: str  # "module:name" in this package, imported only when the check runs
    question: str


CHECKS = (
    CheckDefinition("no-skill", "skill:no_skill", "Does the model tell the classes apart?"),
    CheckDefinition(
        "two-sided-attack",
        "attack:two_sided_attack",
        "Does the score hold when the attack goes the other way?",
    ),
    CheckDefinition(
        "impossible-values", "attack:impossible_values", "Could the attacked rows be real patients?"
    ),
    CheckDefinition(
        "boundary-saturated", "walks:boundary_saturated", "Do the walks go far enough to measure anything?"
    ),
    CheckDefinition(
        "ece-weights", "weights:ece_weights", "Is the calibration score the same with the right bin weights?"
    ),
    CheckDefinition("loss-attack", "loss:loss_attack", "Are training patients hidden from a simpler attack?"),
    CheckDefinition(
        "verdict-stability", "stability:verdict_stability", "Would another sample give the same verdict?"
    ),
)
QUESTIONS = {check.id: check.question for check in CHECKS}
CHECK_IDS = tuple(QUESTIONS)
