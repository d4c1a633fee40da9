"""Reads a column of numbers exactly, or says which cells prevent that."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sps_reference.errors import SpsError
from sps_reference.tables.spelling import is_ambiguous, is_number, list_positions, marks_shown, number

_SAMPLE_CELLS = 1000
_MOST_CODES = 20  # more distinct numbers than this are measurements
_RARE = 0.05
_WITH_UNIT = re.compile(r"[-+]?([$€£¥]\s?[-+]?\d[\d.,]*|\d[\d.,]*(\s[^\d\s]\S{0,9}|[$€£¥]|°[CF]?))")


class Column(NamedTuple):
    name: str
    cells: pa.Array  # of text, and null where missing
    lines: list[int]

    def fault(self, cells: list[str], problem: str, fix: str) -> SpsError:
        rows = np.flatnonzero(pc.is_in(self.cells, pa.array(cells)))
        where = list_positions([self.lines[row] for row in rows])
        return SpsError(f"column {self.name!r}, {where}: {cells[0][:40]!r} {problem}; {fix}")


def has_unit(cell: str) -> bool:
    return bool(_WITH_UNIT.fullmatch(cell))


def marks_of(cells: pa.Array) -> set[str]:
    marked = (cells.filter(pc.match_substring(cells, mark))[:_SAMPLE_CELLS] for mark in ".,")
    return marks_shown(cell for sample in marked for cell in sample.to_pylist())


def narrow_to_integers(values: NDArray[np.float64]) -> pd.Series:
    """Return integers if every value is whole, because spreadsheets add and drop the .0 as they please."""
    whole = (np.abs(values) < 2**53) & (values == np.trunc(values))
    if whole.all() and not np.signbit(values[values == 0]).any():
        return pd.Series(values.astype(np.int64))
    return pd.Series(np.where(np.isnan(values), np.nan, values))


def as_numbers(column: Column, marks: set[str], delimiter: str) -> pd.Series | None:
    """Parse a column as numbers, or return None if it holds categories.

    `marks` are the decimal marks seen in the column or, failing that, in the table.
    """
    cells = column.cells
    if not marks and delimiter == "," and not pc.any(pc.match_substring(cells, ",")).as_py():
        marks = {"."}
    mark = next(iter(marks)) if len(marks) == 1 else None
    values = _parse_plain(cells, mark)
    odd = pc.and_(cells.is_valid(), pa.array(~np.isfinite(values)))
    rest = cells.filter(odd).dictionary_encode()
    if len(rest):
        spelled = rest.dictionary.to_pylist()
        if words := [cell for cell in spelled if not is_number(cell)]:
            if len(words) > _MOST_CODES and all(map(has_unit, words)):
                raise column.fault(words, "has a unit", "keep only the number in each cell")
            if _are_categories(cells, words):
                return None
            fix = "correct or empty those cells (to keep such values as categories, save as Parquet)"
            raise column.fault(words, "is not a number", fix)
        values[np.flatnonzero(odd)] = _parse_formatted(column, spelled, mark)[rest.indices.to_numpy()]
    return narrow_to_integers(values)


def _parse_plain(cells: pa.Array, mark: str | None) -> NDArray[np.float64]:
    """Parse the numbers that Arrow can read, quickly and to the nearest float. Other cells become NaN."""
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return np.array(cells.cast(pa.float64()))
    fraction = rf"([{mark}]\d*)?" if mark else ""
    plain = pc.match_substring_regex(cells, rf"^[+-]?\d+{fraction}([eE][+-]?\d+)?$")
    return np.array(pc.replace_substring(pc.if_else(plain, cells, None), ",", ".").cast(pa.float64()))


def _are_categories(cells: pa.Array, words: list[str]) -> bool:
    """Tell grades such as 1, 2 and 3+ from measurements with a few words among them."""
    is_word = pc.is_in(cells, pa.array(words))
    count, filled = is_word.true_count, len(cells) - cells.null_count
    if 2 * count > filled:
        return True
    numbers = cells.filter(pc.invert(is_word)).drop_null().unique()
    measured = len(numbers) > _MOST_CODES or bool(marks_of(numbers))
    return not measured and count > max(1, _RARE * filled)


def _parse_formatted(column: Column, cells: list[str], mark: str | None) -> NDArray[np.float64]:
    if shares := [cell for cell in cells if cell.endswith("%")]:
        raise column.fault(shares, "may be out of 1 or of 100", "save it as the number that the model takes")
    if mark is None and (either := list(filter(is_ambiguous, cells))):
        fix = "save the table with commas between cells, decimal points and no thousands separators"
        raise column.fault(either, "may have thousands or decimals", fix)
    values = []
    for cell in cells:
        try:
            values.append(number(cell, mark))
        except ValueError:
            raise column.fault([cell], "is too large", "correct or empty it") from None
    return np.array(values)
