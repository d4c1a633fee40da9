"""Reads a table of correlations between benchmarks, as papers print them."""

import numpy as np

from sps_reference.tables.spelling import is_number
from trajectories.studies.irt.cells import UNNAMED, AnswerParser, is_text, number_in
from trajectories.studies.irt.matrix import Correlations, Floats
from trajectories.studies.irt.sheet import Line, Sheet, list_names, quoted
from trajectories.util.errors import LogError

_ROUNDING = 1e-6
_SPARE_COLUMNS = 3


def read_correlations(sheet: Sheet, *, may_be_scores: bool) -> Correlations | None:
    """Read the sheet as correlations, or return None if it is another kind of table.

    Correlations have the same names on both sides, or a unit diagonal, and values other than 0 and 1.
    """
    rows, names = [row for row in sheet.rows if any(row.cells[1:])], sheet.header.cells
    label = _names_column(names, rows)
    if label is None:
        return None if may_be_scores else _without_names(sheet)
    # What stands to the left of the names is an index, unless a row has that name.
    named = {row.cells[label].casefold() for row in rows}
    kept = [at for at, name in enumerate(names) if at > label or (at < label and name.casefold() in named)]
    kept = [at for at in kept if names[at].casefold() in named or not _is_prose(rows, at)]
    benchmarks = [names[at] for at in kept]
    by_name = {row.cells[label].casefold(): _picked(row, kept, len(names)) for row in rows}
    across = {name.casefold() for name in benchmarks}
    shared = by_name.keys() & across
    if AnswerParser(sheet.mark).accepts(
        [cell for row in rows for cell in _picked(row, kept, len(names)).cells]
    ):
        return None
    numbered = all(map(str.isdecimal, shared))  # as models and items may both be
    if not len(shared) == len(rows) == len(benchmarks):
        if numbered:
            return None
        odd = list_names(sorted(by_name.keys() ^ across)) or "a name that is there twice"
        raise sheet.error(None, f"correlations need the same benchmarks down and across; correct {odd}")
    lines = [by_name[name.casefold()] for name in benchmarks]
    table = np.array([_numbers(sheet, line, benchmarks) for line in lines])
    if (may_be_scores or numbered) and not np.allclose(np.diag(table), 1):
        return None
    return Correlations(benchmarks, _symmetric_table(sheet, table, lines, benchmarks), None)


def _names_column(names: list[str], rows: list[Line]) -> int | None:
    """Find the column whose cells are most of the other columns' names."""
    across = {name.casefold() for name in names}
    # Only a table that is about square is searched, as a matrix may have millions of cells.
    for at in range(len(names) if abs(len(names) - len(rows)) <= _SPARE_COLUMNS else min(2, len(names))):
        down = {row.cells[at].casefold() for row in rows if at < len(row.cells)}
        shared = down & across - {names[at].casefold()}
        # Numbers elsewhere are values, and an index may number its rows as the header numbers its columns.
        may_name = at == 0 or (at == 1 and UNNAMED.fullmatch(names[0])) or not all(map(is_number, shared))
        if may_name and 2 * len(shared) > max(len(names) - 1, 2) and all(at < len(r.cells) for r in rows):
            return at
    return None


def _is_prose(rows: list[Line], at: int) -> bool:
    """Tell whether a column holds remarks and no numbers."""
    return not any(is_number(row.cells[at].rstrip("*")) for row in rows if at < len(row.cells))


def _picked(row: Line, columns: list[int], width: int) -> Line:
    return Line(
        row.number, [row.cells[at] if at < len(row.cells) else "" for at in columns] + row.cells[width:]
    )


def _without_names(sheet: Sheet) -> Correlations | None:
    """Read correlations without row names, as `to_csv(index=False)` writes them.

    A unit diagonal shows that the rows are in the header's order.
    """
    names, rows = sheet.header.cells, sheet.rows
    skipped = int(len(names) == len(rows) + 1)  # an index, or a blank column
    benchmarks, lines = names[skipped:], [Line(row.number, row.cells[skipped:]) for row in rows]
    if not len(benchmarks) == len(set(benchmarks)) == len(rows) > 1:
        return None
    if skipped and any(is_text(row.cells[0]) for row in rows):
        return None
    if AnswerParser(sheet.mark).accepts([cell for line in lines for cell in line.cells]):
        return None
    try:
        table = np.array([_numbers(sheet, line, benchmarks) for line in lines])
    except LogError:
        return None
    if not np.allclose(np.diag(table), 1) or all(map(is_number, benchmarks)):
        return None
    sheet.note("read as correlations, with the rows in the order of the columns")
    return Correlations(benchmarks, _symmetric_table(sheet, table, lines, benchmarks), None)


def _numbers(sheet: Sheet, line: Line, benchmarks: list[str]) -> Floats:
    if any(line.cells[len(benchmarks) :]):
        raise sheet.error(line.number, f"more values than the {len(benchmarks)} benchmarks of the header")
    values = np.full(len(benchmarks), np.nan)
    for position, (name, cell) in enumerate(zip(benchmarks, line.cells, strict=False)):
        try:
            values[position] = number_in(cell.rstrip("*"), sheet.mark)  # stars of significance
        except ValueError as error:
            raise sheet.error(line.number, f"column {quoted(name)}: {error}") from None
    return values


def _symmetric_table(sheet: Sheet, table: Floats, lines: list[Line], benchmarks: list[str]) -> Floats:
    unit = np.eye(len(table), dtype=bool)
    full: Floats = np.where(np.isnan(table), np.where(unit, 1, table.T), table)
    faults = {
        "a correlation is between -1 and 1": np.abs(table) > 1 + _ROUNDING,
        "a benchmark's correlation with itself is 1": unit & (np.abs(full - 1) > _ROUNDING),
        "this correlation is blank on both sides of the diagonal": np.isnan(full),
        "this differs from its mirror across the diagonal; correct one": np.abs(full - full.T) > _ROUNDING,
    }
    for cause, wrong in faults.items():
        for row, column in np.argwhere(wrong)[:1]:
            raise sheet.error(lines[row].number, f"column {quoted(benchmarks[column])}: {cause}")
    return full
