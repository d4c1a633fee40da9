"""Implement the stages of `printed_values`: from lines of output, through labels and numbers, to scores."""

from typing import NamedTuple


class PrintedValue(NamedTuple):
    """A score that a command printed.

    Components are from 0 to 1, and `decimals` counts on that scale: 52.08% has four.
    """

    value: float
    decimals: int
    line: str
