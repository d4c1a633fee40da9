"""Reports mistakes in the input, as errors or, with --accept, as warnings."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sps_reference.errors import SpsError
from sps_reference.options import INPUT_CHECKS


class Mistake(NamedTuple):
    """Describes a failed input check.

    `check` is among INPUT_CHECKS. `message` names the cause and the fix, and no patient's value.
    """

    check: str
    message: str


def raise_unless_accepted(mistakes: Iterable[Mistake], accept: Collection[str]) -> list[str]:
    """Raise SpsError for the first mistake that is not accepted, or else give a warning for each."""
    warnings = []
    for check, message in mistakes:
        if check not in accept:
            raise SpsError(f"{message}; if the input is right as it is, add --accept {check}")
        warnings.append(message + _mark(check))
    return warnings


def accepted_checks(warnings: Collection[str]) -> list[str]:
    """Return the checks whose errors --accept turned into these warnings."""
    return [check for check in INPUT_CHECKS if any(text.endswith(_mark(check)) for text in warnings)]


def _mark(check: str) -> str:
    return f" (audited only because of --accept {check})"
