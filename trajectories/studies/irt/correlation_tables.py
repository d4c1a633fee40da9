"""A table of correlations between benchmarks, as papers print them."""

import numpy as np

from trajectories.studies.irt.cells import UNNAMED, Answers, number_in
from trajectories.studies.irt.matrix import Correlations, Floats
from trajectories.studies.irt.sheet import Line, Sheet, shown, some

_ROUNDING = 1e-6


def read_correlations(sheet: Sheet, *, may_be_scores: bool) -> Correlations | None:
    """None unless it has the same names on both sides, and values other than 0 and 1."""
    rows = [row for row in sheet.rows if any(row.cells[1:])]
    names = sheet.header.cells
    label = int(len(names) == len(rows) + 2 and bool(UNNAMED.fullmatch(names[0])))  # after an index
    benchmarks = names[label + 1 :]
    by_name = {row.cells[label].casefold(): Line(row.number, row.cells[label + 1 :]) for row in rows}
    across = {name.casefold() for name in benchmarks}
    shared = by_name.keys() & across
    if 2 * len(shared) <= max(len(across), 2) or Answers(sheet.mark).fit(
        [c for r in rows for c in r.cells[label + 1 :]]
    ):
        return None
    numbered = all(map(str.isdecimal, shared))  # as models and items may both be
    if not len(shared) == len(rows) == len(benchmarks):
        if numbered:
            return None
        odd = some(sorted(by_name.keys() ^ across)) or "a name that is there twice"
        raise sheet.error(None, f"correlations need the same benchmarks down and across; correct {odd}")
    lines = [by_name[name.casefold()] for name in benchmarks]
    table = np.array([_numbers(sheet, line, benchmarks) for line in lines])
    if (may_be_scores or numbered) and not np.allclose(np.diag(table), 1):
        return None
    return Correlations(benchmarks, _completed(sheet, table, lines, benchmarks), None)


def _numbers(sheet: Sheet, line: Line, benchmarks: list[str]) -> Floats:
    if any(line.cells[len(benchmarks) :]):
        raise sheet.error(line.number, f"more values than the {len(benchmarks)} benchmarks of the header")
    values = np.full(len(benchmarks), np.nan)
    for position, (name, cell) in enumerate(zip(benchmarks, line.cells, strict=False)):
        try:
            values[position] = number_in(cell.rstrip("*"), sheet.mark)  # stars of significance
        except ValueError as error:
            raise sheet.error(line.number, f"column {shown(name)}: {error}") from None
    return values


def _completed(sheet: Sheet, table: Floats, lines: list[Line], benchmarks: list[str]) -> Floats:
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
            raise sheet.error(lines[row].number, f"column {shown(benchmarks[column])}: {cause}")
    return full
