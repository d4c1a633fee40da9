"""All the checks in turn, and their findings as JSON."""

from collections.abc import Callable
from typing import Any

import msgspec

from sps_reference.checks import attack, loss, skill, stability, walks, weights
from sps_reference.checks.figures import Check
from sps_reference.checks.finding import Finding, not_applicable
from sps_reference.errors import SpsError
from sps_reference.score import Reference
from sps_reference.stages import Stage
from sps_reference.subject import Subject

CHECKS: dict[str, Callable[[Subject, Reference], Finding]] = {
    "no-skill": skill.no_skill,
    "two-sided-attack": attack.two_sided_attack,
    "impossible-values": attack.impossible_values,
    "boundary-saturated": walks.boundary_saturated,
    "ece-weights": weights.ece_weights,
    "loss-attack": loss.loss_attack,
    "verdict-stability": stability.verdict_stability,
}


def run_all(
    subject: Subject, reference: Reference, progress: Callable[[str], None]
) -> tuple[list[dict[str, Any]], dict[str, dict[str, Any]]]:
    checks, details = [], dict[str, object]()
    for number, (name, check) in enumerate(CHECKS.items(), 1):
        progress(Stage(f"Checking {name}", number, len(CHECKS)))
        try:
            found = check(subject, reference)
        except (SpsError, ValueError):
            # A model may refuse rows that only a check makes. Its words could quote a patient's values.
            found = not_applicable("Not computed: the model gave no valid prediction for this check's rows.")
        checks.append(Check(name, found.passed, _rounded(found.value), found.message))
        details |= found.drawn
        if found.figures:
            details[name] = {key: _rounded(value) for key, value in found.figures.items()}
    return msgspec.to_builtins(checks), msgspec.to_builtins(details)


def _rounded(value: Any) -> Any:
    return round(float(value), 6) if isinstance(value, float) else value
