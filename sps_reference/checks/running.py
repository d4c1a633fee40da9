"""Runs every check, and turns the findings into JSON."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import msgspec

from sps_reference.audit import Audit
from sps_reference.checks import CHECKS
from sps_reference.checks.figures import Check
from sps_reference.checks.finding import Finding, not_applicable
from sps_reference.errors import SpsError
from sps_reference.score import Reference
from sps_reference.stages import Stage
from sps_reference.subject import Subject


def run_checks(
    subject: Subject, audit: Audit, progress: Callable[[str], None] = lambda text: None
) -> tuple[list[dict[str, Any]], dict[str, dict[str, Any]]]:
    """Return each check as `{id, passed, value, message}`, and the details to add to those of the audit."""
    checks, details = [], dict[str, object]()
    for number, (name, function, _) in enumerate(CHECKS, 1):
        check: Callable[[Subject, Reference], Finding] = resolve_name(f"{__package__}.{function}")
        progress(Stage(f"Checking {name}", number, len(CHECKS)))
        try:
            found = check(subject, audit.reference)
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
