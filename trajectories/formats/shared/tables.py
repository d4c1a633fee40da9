"""Reading a table as a spreadsheet saved it. Needs only the standard library."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import NamedTuple

from sps_reference.tables.spelling import ABSENT, DELIMITERS, decimal_mark, decode, number, tidy

__all__ = [
    "Header",
    "Row",
    "decimal_mark",
    "decode",
    "find_header",
    "find_lone_header",
    "number",
    "prose_rows",
    "rows",
]

_HEADER_SEARCH_LINES = 50
_NO_DELIMITER = "\x1f"


class Header(NamedTuple):
    line: int
    delimiter: str
    columns: list[str]  # in lower case, with _ between words


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # without those that are blank or say so
    fault: str | None = None


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text.replace("\0", ""), newline="")


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _column(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.casefold()))


def find_header(text: str, required: Collection[str]) -> Header | None:
    """The first line that names all these columns. Titles and blank rows may come before it."""
    for position, line in enumerate(islice(_lines(text), _HEADER_SEARCH_LINES), 1):
        for delimiter in filter(line.__contains__, DELIMITERS):
            columns = [_column(cell) for cell in _cells(line, delimiter)]
            if all(name in columns for name in required):
                return Header(position, delimiter, columns)
    return None


def find_lone_header(text: str, names: Collection[str]) -> Header | None:
    """That of a table of one column, whose commas are text."""
    for position, line in enumerate(islice(_lines(text), _HEADER_SEARCH_LINES), 1):
        if _column(line) in names and not any(mark in line for mark in DELIMITERS):
            return Header(position, _NO_DELIMITER, [_column(line)])
    return None


def rows(text: str, header: Header) -> Iterator[Row]:
    """Without blank rows and repeats of the header."""
    for row in _rows(text, header, _record):
        yield row._replace(cells={name: v for name, v in row.cells.items() if v.casefold() not in ABSENT})


def prose_rows(text: str, header: Header) -> list[Row]:
    """As `rows`, for cells of free text: they may have any length, and "NA" is a word like another."""
    limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        return list(_rows(text, header, _prose_record, unread="a quote is not closed where its cell ends"))
    finally:
        csv.field_size_limit(limit)


def _rows(
    text: str,
    header: Header,
    record: Callable[[list[str], int, str], tuple[list[str], int]],
    unread: str = "a cell is too long",
) -> Iterator[Row]:
    lines = list(_lines(text))
    width = max(index for index, name in enumerate(header.columns, 1) if name)
    start = header.line
    while start < len(lines):
        cells, length = record(lines, start, header.delimiter)
        values = [tidy(cell) for cell in cells]
        if any(values) and [_column(value) for value in values] != header.columns:
            named = zip(header.columns, values, strict=False)
            ragged = len(values) < width or any(values[len(header.columns) :])
            fault = f"{len(values)} cells under {len(header.columns)} columns" if ragged else None
            yield Row(start + 1, dict(named), fault)
        elif not cells and lines[start].strip():
            yield Row(start + 1, {}, unread)
        start += length


def _record(lines: list[str], start: int, delimiter: str) -> tuple[list[str], int]:
    """The cells, and how many lines they take. A quote that never closes costs its own line only."""
    ahead = (lines[index] for index in range(start, min(len(lines), start + _HEADER_SEARCH_LINES)))
    reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return _cells(lines[start], delimiter), 1


def _prose_record(lines: list[str], start: int, delimiter: str) -> tuple[list[str], int]:
    ahead = (lines[index] for index in range(start, len(lines)))
    reader = csv.reader(ahead, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        # Between tabs, quotes are often only text.
        return lines[start].split("\t") if delimiter == "\t" else [], 1
