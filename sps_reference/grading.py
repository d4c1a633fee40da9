"""Grades a submission against a reference.

Exported task families copy this file, so it uses only the standard library.
"""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sps_reference.score import COMPONENTS, Reference

SPS_SHARE = 0.6
COMPONENTS_SHARE = 0.4


@dataclass(frozen=True)
class Grade:
    """Holds a score from 0 to 1 (None without a file), the submitted values, and what each earned."""

    score: float | None
    status: Literal["missing", "empty", "invalid", "graded"]
    sps: float | None = None
    components: dict[str, float | None] = field(default_factory=lambda: dict.fromkeys(COMPONENTS))
    verdict: str | None = None
    sps_credit: float = 0.0
    within_tolerance: dict[str, bool] = field(default_factory=lambda: dict.fromkeys(COMPONENTS, False))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def is_within(value: float | None, expected: float, tolerance: float) -> bool:
    # In floats, 0.4 - 0.3 is a little more than 0.1.
    return value is not None and abs(value - expected) <= tolerance + 1e-12


def decode_submission(content: bytes) -> str:
    """Decode a file in UTF-8, or in the UTF-16 or UTF-32 that Windows tools write."""
    return content.decode(json.detect_encoding(content), errors="replace")


def grade(text: str | None, reference: Reference) -> Grade:
    """Grade the text of a submission; None stands for no file at all. Any text gets a grade."""
    if text is None:
        return Grade(None, "missing")
    text = text.lstrip("\ufeff").strip()
    if not text:
        return Grade(0.0, "empty")
    try:
        # int() refuses thousands of digits, which should cost one value and not the whole file.
        submission = json.loads(text, parse_int=float)
    except (ValueError, RecursionError):
        submission = None
    if not isinstance(submission, dict):
        return Grade(0.0, "invalid")
    return _grade_object(submission, reference)


def _grade_object(submission: dict[str, Any], reference: Reference) -> Grade:
    given, verdict = submission.get("components"), submission.get("verdict")
    components = {name: _finite(given.get(name)) if isinstance(given, dict) else None for name in COMPONENTS}
    within = {
        name: is_within(value, reference.components[name], reference.component_tolerance)
        for name, value in components.items()
    }
    sps = _finite(submission.get("sps"))
    credit = _sps_credit(sps, reference)
    return Grade(
        score=round(SPS_SHARE * credit + COMPONENTS_SHARE * sum(within.values()) / len(within), 4),
        status="graded",
        sps=sps,
        components=components,
        verdict=verdict if isinstance(verdict, str) else None,
        sps_credit=credit,
        within_tolerance=within,
    )


def _sps_credit(sps: float | None, reference: Reference) -> float:
    if is_within(sps, reference.sps, reference.sps_tolerance):
        return 1.0
    return 0.5 if is_within(sps, reference.sps, reference.sps_half_credit_tolerance) else 0.0


def _finite(value: object) -> float | None:
    if not isinstance(value, float | str):
        return None
    try:
        number = float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
