"""Reads the pilot study's table, which has a row for each run."""

from collections.abc import Iterator
from typing import NamedTuple

from sps_reference.errors import SpsError
from sps_reference.published import PUBLISHED
from sps_reference.tables.grid import header_lines, read_grid
from sps_reference.tables.spelling import ABSENT, column_key, decimal_mark, number, tidy
from trajectories.events import End, Usage
from trajectories.formats.pilot.outcome import Outcome
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile
from trajectories.util.errors import LogError
from trajectories.util.limits import MAX_TABLE_BYTES

_REQUIRED = ("model", "variant", "run", "score")
_COUNTS = ("run", "turns", "tool_calls", "input_tokens", "output_tokens")
_FIGURES = ("score", "sps", *_COUNTS)
_STATUSES = {"present": "graded", "missing": "missing", "empty": "empty", "invalid": "invalid"}


class _Record(NamedTuple):
    line: int
    cells: dict[str, str]  # by column, without the missing values
    fault: str | None


def _is_header(cells: list[str]) -> bool:
    columns = set(map(column_key, cells))
    return columns.issuperset(_REQUIRED) and not columns.isdisjoint(("submission", "sps"))


def has_header(log: LogFile) -> bool:
    return bool(header_lines(log.head.decode(errors="replace"), _is_header))  # its names are ASCII


def _read_records(log: LogFile) -> tuple[list[_Record], str]:
    """Return the table's rows and its delimiter."""
    with log.open() as file:
        file.seek(0)
        data = file.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise LogError(f"a table over the limit of {MAX_TABLE_BYTES // 2**20} MiB")
    try:
        grid = read_grid(data, _is_header, free_text=True)
    except SpsError as error:
        raise LogError(f"the file {error}") from None
    if not _is_header(grid.header.cells):
        raise LogError("the table's header is damaged")
    columns = list(map(column_key, grid.header.cells))
    if twice := [name for name in (*_REQUIRED, *_FIGURES, "submission") if columns.count(name) > 1]:
        raise LogError(f"line {grid.header.line}: two columns are named {twice[0]}; rename one")
    records = []
    for row in grid.aligned_rows():
        named = zip(columns, map(tidy, row.cells), strict=False)
        present = {name: cell for name, cell in named if cell.casefold() not in ABSENT}
        records.append(_Record(row.line, present, row.fault))
    return records, grid.delimiter


def outcomes(log: LogFile) -> Iterator[Outcome]:
    rows, delimiter = _read_records(log)
    figures = (row.cells[name] for row in rows for name in _FIGURES if name in row.cells)
    mark = decimal_mark(figures, delimiter)
    for row in rows:
        lacking = [name for name in ("model", "variant") if name not in row.cells]
        if row.fault or lacking:
            log.problems.append(log.problem(row.line, f"{row.fault or f'no {lacking[0]}'}; skipped"))
        else:
            yield _outcome(log, row, mark)


def _figures(log: LogFile, row: _Record, mark: str | None) -> dict[str, float]:
    """Parse a row's numbers. One that cannot be read is left out, and reported as a problem."""
    figures = {}
    for name in filter(row.cells.__contains__, _FIGURES):
        try:
            figures[name] = _figure(name, row.cells[name], mark)
        except ValueError as error:
            log.problems.append(log.problem(row.line, f"{name}: {error}"))
    return figures


def _figure(name: str, cell: str, mark: str | None) -> float:
    value = number(cell.removesuffix("%") if name == "sps" else cell, mark)  # the SPS is out of 100
    if name in _COUNTS and not value.is_integer():
        raise ValueError(f"{cell!r} is not a whole number")
    if name != "sps" and not 0 <= value <= (1 if name == "score" else 2**53):
        raise ValueError(f"{cell!r} is out of range")
    return value


def _outcome(log: LogFile, row: _Record, mark: str | None) -> Outcome:
    figures, stated = _figures(log, row, mark), row.cells.get("submission", "")
    run, turns, calls, input_tokens, output_tokens = (coerce.count(figures.get(name)) for name in _COUNTS)
    status = _STATUSES.get(stated.casefold(), "graded" if "sps" in figures else None)
    if stated and stated.casefold() not in _STATUSES:
        log.problems.append(
            log.problem(row.line, f"submission: {stated[:40]!r} is not present, missing or empty")
        )
    end = End(
        score=None if status == "missing" else figures.get("score"),
        grade={"status": status, "sps": figures.get("sps")} if status else None,
        turns=turns,
        tool_calls=calls,
        totals=Usage(input_tokens=input_tokens, output_tokens=output_tokens),
    )
    variant = row.cells["variant"]
    variant = variant.casefold() if variant.casefold() in PUBLISHED else variant
    return Outcome(row.cells["model"], variant, run, [turns, input_tokens, output_tokens], [], end, row.cells)
