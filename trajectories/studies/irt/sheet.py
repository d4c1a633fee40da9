"""Holds a table's header and rows as text, with the notes that are made while it is interpreted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sps_reference.errors import SpsError
from sps_reference.tables.grid import read_grid
from sps_reference.tables.spelling import column_key, decimal_mark, tidy
from trajectories.formats.shared.logfile import LogFile
from trajectories.util.errors import LogError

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
    mark: str | None  # the decimal mark
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path}: {text}")

    def error(self, line: int | None, cause: str) -> LogError:
        return LogError(f"{self.path}: line {line}: {cause}" if line else f"{self.path}: {cause}")

    def column(self, position: int) -> list[str]:
        return [row.cells[position] for row in self.rows]

    def find(self, names: Sequence[str], besides: int | None = None) -> int | None:
        """Return the position of the column that has the earliest of these names."""
        keys = {
            column_key(name): at for at, name in reversed(list(enumerate(self.header.cells))) if at != besides
        }
        return next((keys[name] for name in names if name in keys), None)

    def align_rows(self) -> None:
        """Give every row one cell for each column, or raise LogError for the row that does not fit."""
        width, kept = len(self.header.cells), []
        for row in self.rows:
            if len(row.cells) == 1 < width and not row.cells[0][0].isdigit():
                self.note(f"line {row.number} is a lone cell, {quoted(row.cells[0])}, and was left out")
            elif len(row.cells) < width or any(row.cells[width:]):
                cause = f"{len(row.cells)} cells under {width} columns"
                raise self.error(row.number, f"{cause}; give each column a cell, blank if it is missing")
            else:
                del row.cells[width:]
                kept.append(row)
        if not kept:
            raise self.error(None, "the table has a header but no rows")
        self.rows = kept


def quoted(text: str) -> str:
    return repr(text[:_NAME_CHARS])


def list_names(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _NAMES_SHOWN:,} more" if len(every) > _NAMES_SHOWN else ""
    return ", ".join(map(quoted, every[:_NAMES_SHOWN])) + more


class _TidyCache(dict[str, str]):
    """Tidies and stores each spelling once, since millions of cells have only a few."""

    def __missing__(self, cell: str) -> str:
        self[cell] = tidy(cell)
        return self[cell]


def read_sheet(log: LogFile) -> Sheet:
    path, tidied, rows = str(log.path), _TidyCache(), []
    if log.problems:
        raise LogError(f"{path}: the compressed data is damaged or cut off; copy the file again")
    with log.open() as file:
        file.seek(0)
        try:
            grid = read_grid(file.read(), matrix=True)
        except SpsError as error:
            raise LogError(f"{path}: {error}") from None
    for row in grid.rows:
        if row.fault:
            raise LogError(f"{path}: line {row.line}: {row.fault}")
        if any(cells := list(map(tidied.__getitem__, row.cells))):
            rows.append(Line(row.line, cells))
    line, names = grid.header.line, grid.header.cells
    if len(names) < 2:
        raise LogError(
            f"{path}: neither an agent log nor a table with commas, semicolons or tabs between its columns"
        )
    while not names[-1] and not any(any(row.cells[len(names) - 1 :]) for row in rows):
        names = names[:-1]
    sheet = Sheet(path, Line(line, names), rows, decimal_mark([*names, *tidied.values()], grid.delimiter))
    if grid.has_title:
        sheet.note(f"line {line} is the header, and what is above it was left out")
    return sheet
