"""Defines the result of a check, and estimates what a fault would do to the score."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sps_reference.score import Reference


class Finding(NamedTuple):
    passed: bool | None
    value: float | None
    message: str
    figures: Mapping[str, Any] = {}  # the numbers in the message, kept under the check's id
    drawn: Mapping[str, object] = {}  # see figures.py


def not_applicable(reason: str) -> Finding:
    return Finding(None, None, reason)


NOTHING_MOVES = not_applicable(
    "The attack moves no column: each is fixed, categorical or constant, or ε is 0."
)


def sps_after(reference: Reference, component: str, change: float) -> float:
    """Return the SPS as it would be if one component's score changed by `change`."""
    return round(max(0.0, min(100.0, reference.sps + 100 * reference.weights[component] * change)), 2)
