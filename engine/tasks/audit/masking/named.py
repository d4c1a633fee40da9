"""Find rows whose values are printed beside their columns' names, as in series, dicts and JSON."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from engine.tasks.audit.masking.table import Table
from engine.tasks.audit.masking.values import NUMBER, Value, value_of

_GAP: Value = (math.nan, 0.0)
_GAPS = r"(?<!\w)(?:nan|NaN|null|None|NA)(?!\w)"
# A number followed by a colon is a key, as in {"0": 91, "1": 55}.
_CELL = re.compile(rf"(?:(?>{NUMBER.pattern})(?![\"']?:)|{_GAPS})")
_FIGURES = re.compile(r"(?:[-+\d.e ]|NaN)+")
_CLOSING = re.compile(r"[]}]")
_SERIES_END = "Name: "
_PLACES = 6  # how many values after a name are tried; one patient among them masks them all
_MIN_VALUES, _MAX_VALUES = 3, 12
_MAX_LEVELS = 200
_MAX_CANDIDATES = 5000
# The highest accepted probability that some row matches by chance, if every value fits and if most do.
_MAX_CHANCE, _CHANCE_WITH_MISSES = 0.02, 1e-4


class _Field(NamedTuple):
    """Holds a column's name in the output, with the first values that go with it."""

    column: int
    cells: list[Value]
    lines: range


class NamedRows:
    def __init__(self, table: Table) -> None:
        self._columns = {name: i for i, name in enumerate(table.names) if re.search(r"[^\W\d]", name)}
        self._names = re.compile(rf"(?<![^\W_])(?:{_any_of(self._columns)})(?!\w)")
        self._table = table.numbers.copy()
        self._levels: dict[int, tuple[re.Pattern[str], dict[str, int]]] = {}
        for column, cells in table.texts.items():
            levels = sorted({cell.lower() for cell in cells} - {""})
            codes = {level: code for code, level in enumerate(levels)} if len(levels) <= _MAX_LEVELS else {}
            self._table[:, column] = [codes.get(cell.lower(), math.nan) for cell in cells]
            self._levels[column] = re.compile(rf"(?<!\w)(?i:{_any_of(codes)})(?!\w)|{_GAPS}"), codes
        self._order = np.argsort(self._table.T, axis=1)
        self._sorted = np.take_along_axis(self._table.T, self._order, axis=1)

    def lines_in(self, text: str) -> set[int]:
        """Return the numbers of the lines that hold part of a row."""
        fields = [field for field in self._fields(text) if field.cells]
        found: set[int] = set()
        tried = 0
        for start in range(len(fields)):
            window = _adjacent_fields(fields, range(start, min(start + _MAX_VALUES, len(fields))))
            # The end of a window that matched no row could only match by chance.
            if start in found or window[-1] < tried:
                continue
            tried = window[-1] + 1
            for place in range(max(len(fields[i].cells) for i in window)):
                if (row := self._row_of([fields[i] for i in window], place)) is not None:
                    around = (
                        *_adjacent_fields(fields, range(start, -1, -1)),
                        *_adjacent_fields(fields, range(start, len(fields))),
                    )
                    found.update(i for i in around if self._agrees(fields[i], place, row))
                    break
        return {line for i in found for line in fields[i].lines}

    def summary_lines(self, lines: Sequence[str]) -> set[int]:
        """Return the lines of a summary table that has a line for each column. Such a line is never a row."""
        names = [self._column_of(line) for line in lines]
        triples = (range(start, start + 3) for start in range(len(lines) - 2))
        return {i for triple in triples if len({names[i] for i in triple} - {None}) == 3 for i in triple}

    def _column_of(self, line: str) -> str | None:
        name = self._names.match(line)
        return name[0] if name and _FIGURES.fullmatch(line, name.end()) else None

    def _fields(self, text: str) -> Iterator[_Field]:
        breaks = [match.start() for match in re.finditer("\n", text)]
        names = list(self._names.finditer(text))
        for i, name in enumerate(names):
            column, line = self._columns[name[0]], bisect_left(breaks, name.start())
            if text.endswith(_SERIES_END, 0, name.start()):
                printed = _series_before(text[names[i - 1].end() if i else 0 : name.start()])
                lines = range(line - len(printed), line + 1)
                yield _Field(column, self._cells(column, " ".join(printed)), lines)
            else:
                end = names[i + 1].start() if i + 1 < len(names) else len(text)
                after = _values_after(text[name.end() : end])
                yield _Field(column, self._cells(column, after), range(line, line + after.count("\n") + 1))

    def _cells(self, column: int, text: str) -> list[Value]:
        if column in self._levels:
            pattern, codes = self._levels[column]
            words = islice(pattern.finditer(text), _PLACES)
            return [(codes.get(word[0].lower(), math.nan), 0.0) for word in words]
        cells = islice(_CELL.finditer(text), _PLACES)
        return [_GAP if cell[0][0].isalpha() else value_of(cell) for cell in cells]

    def _agrees(self, field: _Field, place: int, row: int) -> bool:
        if place >= len(field.cells):
            return False
        (number, tolerance), stored = field.cells[place], self._table[row, field.column]
        # The patient's missing value may have been imputed, so any value fits there.
        return bool(math.isnan(stored) or abs(stored - number) <= tolerance)

    def _row_of(self, fields: Sequence[_Field], place: int) -> int | None:
        """Return the row that the fields' values at `place` match better than chance, if there is one."""
        given = [(f.column, *f.cells[place]) for f in fields if place < len(f.cells)]
        given = [cell for cell in given if not math.isnan(cell[1])]
        if len(given) < _MIN_VALUES:
            return None
        matches = [self._rows_with(*cell) for cell in given]
        rarest = sorted(filter(len, matches), key=len)
        fewest = max(_MIN_VALUES, 0.7 * len(given))
        if len(rarest) < fewest:
            return None
        candidates = np.concatenate([rows[:_MAX_CANDIDATES] for rows in rarest[:3]])
        columns, numbers, tolerance = np.array(given).T
        found = np.abs(self._table[np.ix_(candidates, columns.astype(int))] - numbers) <= tolerance
        best = int(found.sum(axis=1).argmax())
        hits = found[best]
        shares = np.array([len(rows) for rows in matches])[hits] / len(self._table)
        chance_matches = len(self._table) * math.comb(len(given), len(shares)) * shares.prod()
        # Whole numbers and categories are common, so such a row is known only by being there in full.
        varied = len(set(numbers)) > 3 or sum(column in self._levels for column in columns) > 1
        whole = varied and len(given) >= min(max(5, self._table.shape[1] - 1), _MAX_VALUES)
        if hits.all():
            is_row = whole or chance_matches < _MAX_CHANCE
        else:
            is_row = len(shares) >= fewest and chance_matches < _CHANCE_WITH_MISSES
        return int(candidates[best]) if is_row else None

    def _rows_with(self, column: int, number: float, tolerance: float) -> np.ndarray:
        cells = self._sorted[column]
        return self._order[
            column, cells.searchsorted(number - tolerance) : cells.searchsorted(number + tolerance, "right")
        ]


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _values_after(text: str) -> str:
    """Return what follows a name: the rest of its line, or of a list or dict that opens there."""
    line = text.partition("\n")[0]
    if line.count("[") + line.count("{") <= line.count("]") + line.count("}"):
        return line
    closing = _CLOSING.search(text, len(line))
    return text[: closing.start()].rstrip() if closing else line


def _series_before(text: str) -> list[str]:
    """Return the values of a pandas series, whose name comes last, without their index."""
    values = []
    for line in reversed(text.split("\n")[:-1]):
        index, _, value = line.partition(" ")
        if not value or index.strip(".0123456789"):
            break
        values.append(value)
    return values[::-1]


def _adjacent_fields(fields: Sequence[_Field], order: range) -> list[int]:
    """Return the leading fields of `order` that can be one row: close together, with no column twice."""
    taken: dict[int, int] = {}
    for i in order:
        earlier, later = sorted((i, i - order.step if taken else i))
        if fields[i].column in taken or fields[later].lines.start - fields[earlier].lines.stop > 3:
            break
        taken[fields[i].column] = i
    return list(taken.values())
