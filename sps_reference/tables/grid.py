"""Splits a text table or a workbook into its header and rows. Every kind of table is read through here.

Cells are split by `csv` and not by `pandas.read_csv`, which pads short rows without a word and gives no line
numbers. Replay also reads tables, and loads no numerical library.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct

from sps_reference.errors import SpsError
from sps_reference.tables.spelling import ABSENT, PADDING, decode, is_number, tidy

ZIP_START = b"PK\x03\x04"
XLS_START = b"\xd0\xcf\x11\xe0"

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # for a table of one column, whose commas are text
_SAMPLE_ROWS = 200
_SAMPLE_LINES = 50
_SAMPLE_CHARS = 20_000
_OPEN_QUOTE = "a quote is not closed where its cell ends"

# Scores a row's cells as the header that the caller expects. 0 means that they are not that header.
HeaderScore = Callable[[list[str]], int]


class Row(Struct, gc=False):
    line: int  # on which it starts
    cells: list[str]
    fault: str | None = None


class Grid(NamedTuple):
    header: Row
    rows: Iterator[Row]  # as they were saved, but without blank rows and repeats of the header
    delimiter: str
    has_title: bool

    def aligned_rows(self) -> Iterator[Row]:
        """Yield the rows with one cell for each column. A row that does not fit gets a fault."""
        width = len(self.header.cells)
        named = max(position for position, name in enumerate(self.header.cells, 1) if name)
        for row in self.rows:
            cells = row.cells
            if len(cells) == width or row.fault:
                yield row
            elif len(cells) < named or "".join(cells[width:]).strip(PADDING):
                yield Row(row.line, cells, f"{len(cells)} cell{'s' * (len(cells) > 1)} under {width} columns")
            else:
                yield Row(row.line, cells[:width] + [""] * (width - len(cells)))


def _any_header(cells: list[str]) -> int:
    return 0


def read_grid(
    data: bytes, score: HeaderScore = _any_header, *, free_text: bool = False, matrix: bool = False
) -> Grid:
    """Find a table's header and rows, or raise SpsError with a message that does not name the file.

    With `free_text`, a cell may have any length and hold anything, even lines that look like rows.
    A `matrix` may be sparse or triangular, and its header may be numbers or missing.
    """
    if data.startswith(XLS_START):
        raise SpsError("is an old or password-protected Excel workbook; save the sheet as .xlsx or CSV")
    if data.startswith(ZIP_START):
        delimiter, rows = ",", _workbook_rows(data, score)
    else:
        delimiter, rows = _text_rows(data, score, free_text)
    sample, tidy_once = list(islice(rows, _SAMPLE_LINES if matrix else _SAMPLE_ROWS)), cache(tidy)
    tidied = [Row(row.line, list(map(tidy_once, row.cells)), row.fault) for row in sample]
    if not any(any(row.cells) for row in tidied):
        raise SpsError("is empty")
    position = _header_position(tidied, score, matrix)
    header, rows = tidied[position], chain(sample[position + 1 :], rows)
    if header.fault:
        raise SpsError(f"line {header.line}: {header.fault}")
    if _can_repeat(names := header.cells, matrix):
        rows = _without_repeats(rows, names)
    if _has_row_names(names, tidied[position + 1 :], matrix):
        header = Row(header.line, ["", *names])
    return Grid(header, rows, delimiter, position > 0)


def header_lines(text: str, score: HeaderScore) -> list[str]:
    """Return those of the first lines that score best as the header, whichever delimiter they use."""
    lines = re.split(r"\r\n?|\n", text, maxsplit=_SAMPLE_LINES)[:_SAMPLE_LINES]
    scores = [score([tidy(c).strip('"') for c in re.split(f"[{_DELIMITERS}]", line)]) for line in lines]
    return [line for line, each in zip(lines, scores, strict=True) if each == max(scores) > 0]


def _workbook_rows(data: bytes, score: HeaderScore) -> Iterator[Row]:
    from sps_reference.tables.workbook import read_sheets  # openpyxl is slow to import

    sheets = read_sheets(data)
    best = {
        name: max(score(list(map(tidy, row))) for _, row in rows[:_SAMPLE_ROWS])
        for name, rows in sheets.items()
    }
    names = [name for name in sheets if best[name] == max(best.values())]
    if len(names) > 1:
        listed = ", ".join(map(repr, names[:5]))
        raise SpsError(
            f"has several sheets that could be the table ({listed}); save the right one on its own"
        )
    return (Row(line, cells) for name in names for line, cells in sheets[name])


def _text_rows(data: bytes, score: HeaderScore, free_text: bool) -> tuple[str, Iterator[Row]]:
    try:
        text = decode(data).rstrip("\0\x1a")
    except UnicodeError as error:
        raise SpsError(f"is not a table: {error}") from None
    if free_text:
        text = text.replace("\0", "")
    elif re.search(r"[\0-\x08]", text[:65536]):
        raise SpsError("is not a table but a binary file; save it as CSV or .xlsx")
    lines = text.encode().splitlines(keepends=True)  # str.splitlines also splits at form feeds and the like
    delimiter = _delimiter([line.decode() for line in lines[:_SAMPLE_LINES]], score)
    rows = _split(lines, delimiter, free_text)
    if not free_text:
        return delimiter, rows
    limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        return delimiter, iter(list(rows))
    finally:
        csv.field_size_limit(limit)


def _delimiter(lines: list[str], score: HeaderScore) -> str:
    """Choose among the delimiters that occur in the header, or in any line if the header is not known."""
    headers = [] if score is _any_header else header_lines("".join(lines), score)
    if headers and set(headers[0]).isdisjoint(_DELIMITERS):
        return _NO_DELIMITER
    candidates = [mark for mark in _DELIMITERS if any(mark in line for line in headers or lines)]
    lines = [line.replace("\0", "").rstrip("\r\n") for line in lines if line.strip(PADDING)]
    # CleverCSV takes as long to import as a small table takes to show, so a plain case does without it.
    if len(candidates) < 2:
        return "".join(candidates) or ","
    # Commas that recur evenly may be decimal marks, so only the other delimiters make a case plain.
    even = [mark for mark in candidates if len({line.count(mark) for line in lines}) == 1]
    if len(even) == 1 and even != [","]:
        return even[0]
    import clevercsv

    sample = lines[: max(10, _SAMPLE_CHARS // max(map(len, lines), default=1))]
    dialect = clevercsv.Detector().detect("\n".join(sample), candidates)
    if dialect is None or not dialect.delimiter:
        choices = " or ".join(map(repr, candidates))
        raise SpsError(f"may have {choices} between its columns; save it as CSV from a spreadsheet")
    return dialect.delimiter


def _split(lines: list[bytes], delimiter: str, free_text: bool) -> Iterator[Row]:
    """Yield the rows that are not blank. A quote that never closes spoils only its own line."""
    done, reach = 0, len(lines)
    while done < len(lines):
        first = done
        ahead = map(bytes.decode, lines[first : first + reach])
        reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            for cells in reader:
                end = first + reader.line_num
                if end > done + 1 and not free_text and _swallows_rows(cells, delimiter):
                    break
                if cells and (cells[0].strip(PADDING) or "".join(cells).strip(PADDING)):
                    yield Row(done + 1, cells)
                done = end
        if done == first:
            yield _badly_quoted(done + 1, lines[done].decode().rstrip("\r\n"), delimiter)
            # Looking to the end of the file for each of many open quotes would take quadratic time.
            done, reach = done + 1, _SAMPLE_ROWS


def _badly_quoted(number: int, line: str, delimiter: str) -> Row:
    unpadded = re.sub(rf'"[ \xa0]+(?=[{delimiter}]|$)', '"', line)
    with suppress(csv.Error):
        return Row(
            number, next(csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True))
        )
    # Between tabs, quotes are often only text.
    return Row(number, line.split(delimiter), None if delimiter == "\t" else _OPEN_QUOTE)


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Tell whether the later lines of a cell look like rows, as they do between two stray quotes."""
    least = max(len(cells) - 1, 1)
    return any(part.count(delimiter) >= least for cell in cells for part in cell.splitlines()[1:])


def _header_position(sample: list[Row], score: HeaderScore, matrix: bool) -> int:
    """Find the first row that scores best and is as full as the data rows, which a title is not."""
    counts = sorted(sum(map(bool, row.cells)) for row in sample[len(sample) // 2 :])
    usual = counts[(len(counts) - 1) // 2]

    def is_full(cells: list[str]) -> bool:
        filled = sum(map(bool, cells[1:])) + 1  # an index column has no name
        if not matrix:
            return filled >= usual
        almost = sum(map(bool, cells)) >= max(usual - 1, 3)
        return filled >= max(usual, 2) or almost or not {"0", "1"}.isdisjoint(cells[1:])

    ranks = [(any(row.cells), score(row.cells), is_full(row.cells)) for row in sample]
    return ranks.index(max(ranks))


def _can_repeat(names: list[str], matrix: bool) -> bool:
    """Tell whether a row that equals the header is a repeat, as in joined files, and cannot be data."""
    if matrix:
        return len(set(names)) == len(names) > 2 and not set(names) <= {"0", "1", "NA", *ABSENT}
    return not all(map(is_number, filter(None, names)))


def _without_repeats(rows: Iterator[Row], names: list[str]) -> Iterator[Row]:
    last = max(position for position, name in enumerate(names) if name)
    for row in rows:
        cells = row.cells
        # Looking at one cell first spares almost every row the tidying.
        similar = last < len(cells) and names[last] in cells[last]
        if not (similar and list(map(tidy, cells[: last + 1])) == names[: last + 1]):
            yield row


def _has_row_names(names: list[str], body: Sequence[Row], matrix: bool) -> bool:
    """Recognise R's write.table, which gives the rows' names no cell in the header."""
    if not body or any(len(row.cells) != len(names) + 1 for row in body[:10]):
        return False
    numbered = all(row.cells[0] == str(number) for number, row in enumerate(body[:10], 1))
    return (matrix or numbered) and any(row.cells[-1] for row in body)
