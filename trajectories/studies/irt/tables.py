"""Tells a table from a log, and reads each kind of table that `study irt` takes."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from trajectories.formats.pilot import PilotFormat
from trajectories.formats.shared.logfile import LogFile
from trajectories.studies.irt.assembling import Cell, from_cells
from trajectories.studies.irt.cells import (
    ITEM_HEADINGS,
    MODEL_HEADINGS,
    UNNAMED,
    AnswerParser,
    answers_in,
    is_summary,
)
from trajectories.studies.irt.correlation_tables import read_correlations
from trajectories.studies.irt.matrix import Correlations, Matrix
from trajectories.studies.irt.sheet import Sheet, list_names, quoted, read_sheet
from trajectories.studies.irt.wide import read_wide
from trajectories.util.errors import LogError

TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx")
_WORKBOOK_ENDINGS = (".xlsm", ".xls", ".ods")
_SCORE_HEADINGS = ("score", "correct", "is_correct", "resolved", "passed", "pass", "success", "safe")
_SCORE_HEADINGS_LOOSE = ("result", "outcome", "value", "response", "resp", "answer")
_BENCHMARK_HEADINGS = ("benchmark", "dataset", "eval", "task")


class Table(NamedTuple):
    matrices: list[Matrix]
    correlations: list[Correlations]
    notes: list[str]


def open_file(path: Path) -> LogFile:
    try:
        return LogFile(path)
    except OSError as error:
        raise LogError(f"{path}: {error.strerror}") from None
    except LogError as error:
        raise LogError(f"{path}: {error}") from None


def is_table(file: LogFile) -> bool:
    name = file.path.name.lower()
    if file.first_records or file.head.lstrip().startswith(b"{") or name.endswith(".eval"):
        return False
    if not name.endswith(TABLE_ENDINGS + _WORKBOOK_ENDINGS) and (
        file.head.lstrip().startswith((b"[", b"PK\x03\x04")) or name.endswith((".json", ".jsonl", ".traj"))
    ):
        return False
    return not PilotFormat().recognises(file)


def read_table(file: LogFile, pass_score: float | None) -> Table:
    sheet = read_sheet(file)
    if correlations := read_correlations(sheet, may_be_scores=pass_score is not None):
        return Table([], [correlations], sheet.notes)
    sheet.align_rows()
    name = Path(file.path.name.removesuffix(".gz")).stem
    matrices = _read_long(sheet, name, pass_score) or [read_wide(sheet, name, pass_score)]
    return Table(matrices, [], sheet.notes)


def _read_long(sheet: Sheet, name: str, pass_score: float | None) -> list[Matrix]:
    """Read a table with one answer in each row. A table of another shape gives no matrices."""
    model, item = sheet.find(MODEL_HEADINGS), sheet.find(ITEM_HEADINGS)
    if model is None or item is None:
        return []
    benchmark, names = sheet.find(_BENCHMARK_HEADINGS, besides=item), sheet.header.cells
    rest = [
        at for at, n in enumerate(names) if at not in (model, item, benchmark) and not UNNAMED.fullmatch(n)
    ]
    score = rest[0] if len(rest) == 1 else sheet.find(_SCORE_HEADINGS + _SCORE_HEADINGS_LOOSE)
    if score is None and AnswerParser(sheet.mark).accepts(sheet.column(item)):
        return []  # a wide table with an item of that name
    if score is None:
        cause = (
            f"it has {quoted(names[model])} and {quoted(names[item])}, so name the answers' column 'score'"
        )
        raise sheet.error(sheet.header.number, cause)
    if unread := [names[at] for at in rest if at != score]:
        sheet.note(f"the answers are those under {quoted(names[score])}; not read: {list_names(unread)}")
    totals = {row.number for row in sheet.rows if _is_total(row.cells[model], row.cells[item], row.cells[0])}
    if totals:
        sheet.rows = [row for row in sheet.rows if row.number not in totals]
        sheet.note(f"left out as a summary of the other rows: line {', '.join(map(str, sorted(totals)[:5]))}")
    cells: dict[str, list[Cell]] = defaultdict(list)
    needed = [at for at in (model, item, benchmark) if at is not None]
    for (line, row), answer in zip(
        sheet.rows, answers_in(sheet, [score], pass_score)[:, 0].tolist(), strict=True
    ):
        if all(row[at] for at in needed):
            cells[name if benchmark is None else row[benchmark]].append((row[model], row[item], answer))
        elif answer in (0, 1):
            blank = next(names[at] for at in needed if not row[at])
            raise sheet.error(line, f"column {quoted(blank)} is blank; fill it in or delete the row")
    if not cells:
        raise sheet.error(None, "the table has no answers")
    return [from_cells(benchmark_name, of_benchmark) for benchmark_name, of_benchmark in cells.items()]


def _is_total(model: str, item: str, first: str) -> bool:
    if model and item:
        return "total" in (model.casefold(), item.casefold())
    return any(map(is_summary, (model, item, first)))


def read_groups(path: Path) -> dict[str, str]:
    """Read a table of items and groups, and return each item's group."""
    sheet = read_sheet(open_file(path))
    sheet.align_rows()
    item = sheet.find((*ITEM_HEADINGS, "id"))
    group = sheet.find(("group", "category", "benchmark"))
    if item is None or group is None:
        raise sheet.error(sheet.header.number, "a table of groups needs the columns 'item' and 'group'")
    groups: dict[str, str] = {}
    for line, row in sheet.rows:
        if row[group] and groups.setdefault(row[item], row[group]) != row[group]:
            raise sheet.error(line, f"{quoted(row[item])} is in a second group; keep one")
    return groups
