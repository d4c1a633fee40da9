"""A table's header and rows, as text. Unlike in the other readers, a header may be numbers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from statistics import median_low
from typing import NamedTuple

from sps_reference.tables.spelling import ABSENT, DELIMITERS, decimal_mark, decode, tidy
from trajectories.formats.shared.logfile import LogFile
from trajectories.util.errors import LogError

_SAMPLE_ROWS = 40
_NAMES_SHOWN = 3
_NAME_CHARS = 40


class Line(NamedTuple):
    number: int
    cells: list[str]


@dataclass
class Sheet:
    path: str
    header: Line
    rows: list[Line]
    mark: str | None  # the decimal one
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path}: {text}")

    def error(self, line: int | None, cause: str) -> LogError:
        return LogError(f"{self.path}: line {line}: {cause}" if line else f"{self.path}: {cause}")

    def column(self, position: int) -> list[str]:
        return [row.cells[position] for row in self.rows]

    def find(self, names: Sequence[str], besides: int | None = None) -> int | None:
        """The column with the earliest of these names."""
        keys = {
            key_of(name): at for at, name in reversed(list(enumerate(self.header.cells))) if at != besides
        }
        return next((keys[name] for name in names if name in keys), None)

    def square_up(self) -> None:
        """Gives every row one cell for each column, or says which row has not."""
        width, kept = len(self.header.cells), []
        for row in self.rows:
            if len(row.cells) == 1 < width and not row.cells[0][0].isdigit():
                self.note(f"line {row.number} is a lone cell, {shown(row.cells[0])}, and was left out")
            elif len(row.cells) < width or any(row.cells[width:]):
                cause = f"{len(row.cells)} cells under {width} columns"
                raise self.error(row.number, f"{cause}; give each column a cell, blank if it is missing")
            else:
                del row.cells[width:]
                kept.append(row)
        if not kept:
            raise self.error(None, "the table has a header but no rows")
        self.rows = kept


def key_of(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def shown(text: str) -> str:
    return repr(text[:_NAME_CHARS])


def some(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _NAMES_SHOWN:,} more" if len(every) > _NAMES_SHOWN else ""
    return ", ".join(map(shown, every[:_NAMES_SHOWN])) + more


class _Tidied(dict[str, str]):
    """Millions of cells have a few spellings, and each is tidied and kept once."""

    def __missing__(self, cell: str) -> str:
        self[cell] = tidy(cell)
        return self[cell]


def read_sheet(log: LogFile) -> Sheet:
    path, tidied = str(log.path), _Tidied()
    try:
        text = _text(log)
        delimiter = max(DELIMITERS, key=lambda mark: _fit(text, mark))
        lines = list(_lines(text, delimiter, tidied, strict=True))
        start = _header_position(lines[:_SAMPLE_ROWS])
    except LogError as error:
        raise LogError(f"{path}: {error}") from None
    (number, names), rows = lines[start], lines[start + 1 :]
    if len(set(names)) == len(names) > 2 and not set(names) <= {"0", "1", *ABSENT, "NA"}:
        rows = [row for row in rows if row.cells != names]  # joined files repeat their header
    # R's write.table gives the rows' names no cell in the header.
    if rows and all(len(row.cells) == len(names) + 1 for row in rows) and any(r.cells[-1] for r in rows):
        names = ["", *names]
    while not names[-1] and not any(any(row.cells[len(names) - 1 :]) for row in rows):
        names = names[:-1]
    sheet = Sheet(path, Line(number, names), rows, decimal_mark(tidied.values(), delimiter))
    if start:
        sheet.note(f"line {number} is the header, and what is above it was left out")
    return sheet


def _text(log: LogFile) -> str:
    if log.problems:
        raise LogError("the gzip data is damaged or cut off; copy the file again")
    if log.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise LogError('a workbook or an archive; save the sheet as "CSV UTF-8"')
    with log.open() as file:
        file.seek(0)
        text = decode(file.read()).rstrip("\0\x1a")
    if re.search(r"[\0-\x08]", text[:65536]):
        raise LogError("a binary file, neither a table nor an agent log; save it as CSV")
    return text


def _lines(text: str, delimiter: str, tidied: _Tidied, *, strict: bool) -> Iterator[Line]:
    """Those that are not blank."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for raw in reader:
            cells = list(map(tidied.__getitem__, raw))
            if strict and reader.line_num > number and _swallows_rows(raw, delimiter):
                raise csv.Error
            if any(cells):
                yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error:
        if strict:
            raise LogError(f"line {number}: a cell runs over the rows after it; close its quote") from None


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """A cell of prose may have several lines, but then others come after it."""
    return any(
        part.count(delimiter) >= max(len(cells) - 1, 2) for cell in cells for part in cell.splitlines()[1:]
    )


def _fit(text: str, delimiter: str) -> tuple[int, int, bool]:
    """Decimal commas can split rows as evenly as the delimiter does, but they don't split the header."""
    sample = islice(_lines(text, delimiter, _Tidied(), strict=False), _SAMPLE_ROWS)
    widths = Counter(len(line.cells) for line in sample if len(line.cells) > 1)
    return widths.total(), max(widths.values(), default=0), delimiter != ","


def _header_position(sample: list[Line]) -> int:
    """A title has fewer cells than the rows do. So has a header, by one, if it starts with an index."""
    if not sample:
        raise LogError("the file is empty")
    usual = median_low(sum(map(bool, line.cells)) for line in sample[len(sample) // 2 :])
    for position, line in enumerate(sample):
        if sum(map(bool, line.cells[1:])) + 1 >= max(usual, 2):
            return position
        if sum(map(bool, line.cells)) >= max(usual - 1, 3) or {"0", "1"} & set(line.cells[1:]):
            return position
    raise LogError("neither an agent log nor a table with commas, semicolons or tabs between its columns")
