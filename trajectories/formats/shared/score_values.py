"""Parses scores as evaluation harnesses write them."""

import re
from typing import Any

_PASSES = ("c", "yes", "true", "pass", "passed", "correct", "success", "resolved")
_FAILS = ("i", "n", "no", "false", "fail", "failed", "incorrect", "failure", "unresolved")
_WORDS = {"p": 0.5} | dict.fromkeys(_PASSES, 1.0) | dict.fromkeys(_FAILS, 0.0)
_UNSCORED = ("", "nan", "none", "null", "n/a", "na", "-")
_MAIN_KEYS = ("reward", "score", "value", "accuracy", "correct")
_DECIMAL_COMMA = re.compile(r"(-?\d+),(\d{1,2}|\d{4,})|(-?0),(\d{3})")  # 1,000 could be either


def score(value: Any) -> float | None:
    """Convert a value to a score, or to None for NaN.

    A list gives its mean. An object gives its main figure, or else its first.
    """
    if isinstance(value, list):
        numbers = [number for number in map(_number, value) if number is not None]
        return sum(numbers) / len(numbers) if numbers else None
    return _number(value.get(main_key(value)) if isinstance(value, dict) else value)


def main_key(figures: dict[str, Any]) -> str | None:
    """Return the key that holds an object's score. A main key is chosen even if it has no value."""
    named = (key for key in _MAIN_KEYS if key in figures)
    first = (key for key, value in figures.items() if isinstance(value, float) or _number(value) is not None)
    return next(named, None) or next(first, None)


def is_unscored(value: Any) -> bool:
    """Check for a value that says there is no score, as opposed to one that is not understood."""
    if isinstance(value, dict):
        return not value or ((key := main_key(value)) is not None and is_unscored(value[key]))
    return (
        all(map(is_unscored, value)) if isinstance(value, list) else str(value).strip().lower() in _UNSCORED
    )


def _number(value: Any) -> float | None:
    if isinstance(value, str):
        text = value.strip().lower()
        if _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        try:
            value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            return _WORDS.get(text)
    return float(value) if isinstance(value, int | float) and abs(value) <= 1e15 else None
