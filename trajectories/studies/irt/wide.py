"""Reads a table of models × items, or of items × models."""

from collections import Counter

import numpy as np

from sps_reference.tables.spelling import column_key, is_number
from trajectories.studies.irt.assembling import from_rows
from trajectories.studies.irt.cells import (
    ITEM_HEADINGS,
    MODEL_HEADINGS,
    UNNAMED,
    AnswerParser,
    answers_in,
    is_summary,
    is_text,
    number_in,
)
from trajectories.studies.irt.matrix import Floats, Matrix
from trajectories.studies.irt.sheet import Line, Sheet, list_names, quoted

MAX_EXPANDED_ROWS = 200_000
MAX_EXPANDED_CELLS = 20_000_000
_COUNT_HEADINGS = ("count", "counts", "freq", "frequency", "n")
_METADATA_HEADINGS = (*MODEL_HEADINGS, "note", "notes", "comment", "comments", "remarks", "date", "provider")


def read_wide(sheet: Sheet, name: str, pass_score: float | None) -> Matrix:
    _supply_header(sheet)
    start = _first_named_column(sheet)
    names = sheet.header.cells
    label, transposed = _label_column(sheet, start, pass_score)
    _drop_summary_rows(sheet, label or 0)
    count = None if transposed else _count_column(sheet)
    columns = _answer_columns(sheet, [at for at in range(start, len(names)) if at not in (label, count)])
    answers = answers_in(sheet, columns, pass_score)
    across = [names[at] for at in columns]
    down = _row_names(sheet, label, answers)
    if transposed:
        _check_items_differ(sheet, down, [row.number for row in sheet.rows])
        sheet.note(
            f"its first column is {quoted(names[start])}, so rows were read as items, columns as models"
        )
        return from_rows(name, across, down, answers.T)
    _check_items_differ(sheet, across, [sheet.header.number] * len(across))
    if count is not None and label is not None and column_key(names[label]) in MODEL_HEADINGS[:-1]:
        sheet.note(f"the column {quoted(names[count])} was left out, since each row is one named model")
    elif count is not None:
        answers = _expanded(sheet, count, answers)
        down = [str(number) for number in range(1, len(answers) + 1)]
    return from_rows(name, down, across, answers)


def _supply_header(sheet: Sheet) -> None:
    line, names = sheet.header
    if len(set(names)) < len(names) and AnswerParser(sheet.mark).accepts(names[1:]):
        named = is_text(names[0])
        sheet.rows.insert(0, sheet.header)
        sheet.header = Line(line, ["model"] * named + [str(n) for n in range(1, len(names) + 1 - named)])
        sheet.note("it has no header, so its items are numbered")
    elif all(map(is_number, names[1:])) and any(name[:2] in ("0.", "0,") for name in names[1:]):
        raise sheet.error(line, "these are scores; add a header above them that names the items")


def _first_named_column(sheet: Sheet) -> int:
    """Return the position of the first column that is no index and has a name."""
    for position, name in enumerate(sheet.header.cells):
        counter = name in ("X", "#") and _are_ids(sheet.column(position))  # X is R's, once read and written
        if not (UNNAMED.fullmatch(name) or counter):
            return position
    raise sheet.error(sheet.header.number, "no column has a name; add a header that names the items")


def _label_column(sheet: Sheet, start: int, pass_score: float | None) -> tuple[int | None, bool]:
    """Return the column that names the rows, and whether the rows are items."""
    named = sheet.find(MODEL_HEADINGS)
    if named is not None and (named == start or not AnswerParser(sheet.mark).accepts(sheet.column(named))):
        return named, False
    if column_key(sheet.header.cells[start]) in ITEM_HEADINGS:
        return start, True
    index = start - 1 if start else None
    if index is not None and any(map(is_text, sheet.column(index))):
        return index, False
    return start if _holds_names(sheet, start, pass_score) else index, False


def _are_ids(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) > 2 and all(map(str.isdecimal, cells))


def _holds_names(sheet: Sheet, position: int, pass_score: float | None) -> bool:
    cells = sheet.column(position)
    if 2 * sum(map(is_text, cells)) > len(cells):
        return True
    # Whole scores can all differ too, but they don't count up.
    counts_up = _are_ids(cells) and cells == [str(n + (cells[0] != "0")) for n in range(len(cells))]
    heading = sheet.header.cells[position]
    if column_key(heading) not in _COUNT_HEADINGS and (counts_up or (pass_score is None and _are_ids(cells))):
        sheet.note(f"the numbers under {quoted(heading)} were read as the models' names")
        return True
    return False


def _drop_summary_rows(sheet: Sheet, label: int) -> None:
    """Drop rows such as "Total".

    One amid the rows, of nothing but 0 and 1, is an item or a model with such a name.
    """
    plain, edges = AnswerParser(sheet.mark), (sheet.rows[0].number, sheet.rows[-1].number)
    dropped = {
        row.number: row.cells[label]
        for row in sheet.rows
        if is_summary(row.cells[label]) and (row.number in edges or not plain.accepts(row.cells[label + 1 :]))
    }
    if dropped:
        sheet.rows = [row for row in sheet.rows if row.number not in dropped]
        sheet.note(f"left out as a summary of the other rows: {list_names(dropped.values())}")


def _count_column(sheet: Sheet) -> int | None:
    position = sheet.find(_COUNT_HEADINGS)
    if position is None:
        return None
    cells = sheet.column(position)
    all_ones = set(cells) == {"1"} and column_key(sheet.header.cells[position]) != "n"
    return position if all_ones or not AnswerParser(sheet.mark).accepts(cells) else None


def _answer_columns(sheet: Sheet, candidates: list[int]) -> list[int]:
    plain, columns, others = AnswerParser(sheet.mark), [], []
    for position in candidates:
        name = sheet.header.cells[position]
        if not name:
            if any(sheet.column(position)):
                cause = f"column {position + 1} has values but no name; name it or delete it"
                raise sheet.error(sheet.header.number, cause)
        elif (is_summary(name) and position == candidates[-1]) or (
            (is_summary(name) or column_key(name) in _METADATA_HEADINGS)
            and not plain.accepts(sheet.column(position))
        ):
            others.append(name)
        else:
            columns.append(position)
    if others:
        sheet.note(f"left out as a summary or a remark, not a column of answers: {list_names(others)}")
    if not columns:
        raise sheet.error(sheet.header.number, "no column of answers; give each item a column of 1 and 0")
    return columns


def _row_names(sheet: Sheet, label: int | None, answers: Floats) -> list[str]:
    if label is None or not any(sheet.column(label)):
        return [str(number) for number in range(1, len(sheet.rows) + 1)]
    for row, given in zip(sheet.rows, answers, strict=True):
        if not row.cells[label] and not np.isnan(given).all():
            raise sheet.error(row.number, "this row has answers but no name; name it or delete it")
    return sheet.column(label)


def _check_items_differ(sheet: Sheet, items: list[str], lines: list[int]) -> None:
    met: Counter[str] = Counter()
    for item, line in zip(items, lines, strict=True):
        met[item] += 1
        if met[item] > 1:
            raise sheet.error(line, f"a second item is named {quoted(item)}; rename or delete one")


def _expanded(sheet: Sheet, position: int, patterns: Floats) -> Floats:
    heading, counts = quoted(sheet.header.cells[position]), []
    for row in sheet.rows:
        try:
            count = number_in(row.cells[position], sheet.mark)
        except ValueError as error:
            raise sheet.error(row.number, f"column {heading}: {error}") from None
        if not (count >= 0 and count.is_integer()):
            raise sheet.error(row.number, f"column {heading}: {quoted(row.cells[position])} is not a count")
        counts.append(int(count))
    limit = min(MAX_EXPANDED_ROWS, MAX_EXPANDED_CELLS // patterns.shape[1])
    if sum(counts) > limit:
        raise sheet.error(None, f"the counts add up to more than the limit of {limit:,} rows; take a sample")
    sheet.note(f"each row was taken as many times as {heading} says, {sum(counts):,} in all")
    return np.repeat(patterns, counts, axis=0)
