"""Read numbers from output, each with the precision that it was printed at."""

import re

Value = tuple[float, float]  # the number as printed, and how far the unrounded one can be from it

NUMBER = re.compile(r"(?<![\w.])-?(?:\d{1,30}\.?(\d{0,30})|\.(\d{1,30}))(?:[eE]([-+]?\d{1,2}))?(?![\w])")


def value_of(match: re.Match[str]) -> Value:
    """Return the value of a match of NUMBER."""
    decimals, number = match[1] or match[2] or "", float(match[0])
    # A whole number is taken as exact: as a rounded value it would match half of any scaled table.
    tolerance = 0.5001 * 10.0 ** (int(match[3] or 0) - len(decimals)) if decimals.strip("0") else 0.0
    return number, max(tolerance, abs(number) * 1e-7)


def values_in(line: str) -> list[Value]:
    return list(map(value_of, NUMBER.finditer(line)))
