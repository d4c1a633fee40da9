"""Load the patients' tables in the form that masking compares output with."""

import csv
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Table:
    names: list[str]
    numbers: np.ndarray  # NaN for a gap or a text
    texts: dict[int, list[str]]  # the cells of each column that holds any text
    lines: set[str]


def read_tables(paths: Iterable[Path]) -> Table:
    """Join CSV files that have the same columns."""
    names, rows, lines = list[str](), list[list[str]](), set[str]()
    for path in paths:
        with path.open(encoding="utf-8", newline="") as file:
            names, *body = filter(None, csv.reader(file))
        rows += body
        lines.update(filter(None, path.read_text("utf-8").split("\n")[1:]))
    numbers = np.array([[_as_float(cell) for cell in row] for row in rows])
    texts = {
        # The apostrophes were added when the table was written, around text that pandas would misread.
        column: [row[column].strip("'") for row in rows]
        for column in range(len(names))
        if any(rows[row][column] for row in np.flatnonzero(np.isnan(numbers[:, column])))
    }
    return Table(names, numbers, texts, lines)


def _as_float(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan
