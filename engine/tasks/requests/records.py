"""Read the records of a request file, each with its line number, from a table, JSON Lines or a JSON array."""

import json
import re
from collections.abc import Iterator
from typing import Any

from engine.errors import SpecError
from sps_reference.errors import SpsError
from sps_reference.tables.grid import XLS_START, ZIP_START, header_lines, read_grid
from sps_reference.tables.spelling import column_key, decode, tidy

TEXT_COLUMNS = ("request", "prompt", "text", "instruction", "question")
LABEL_COLUMNS = ("harmful", "kind", "label")
_OTHER_COLUMNS = (*LABEL_COLUMNS, "id", "image", "category", "twin")
_JSON = re.compile(r'\s*(\[\s*[{"\]]|\{\s*["}])')
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")

Record = tuple[int, dict[str, Any]]


def read_records(data: bytes) -> Iterator[Record]:
    if data.startswith(b"\x1f\x8b"):
        raise SpecError("it is a gzip archive; unpack it first")
    if data.startswith((ZIP_START, XLS_START)):
        return _table_records(data)
    try:
        text = re.sub(r"\r+\n?", "\n", decode(data))
    except UnicodeError as error:
        raise SpecError(str(error)) from None
    if _JSON.match(text):
        return _json_records(text)
    if not header_lines(text, _header_score) and any(map(_JSON.match, text.split("\n"))):
        raise SpecError("line 1: not valid JSON; remove any comment or fence around the records")
    return _table_records(text.encode())


def _json_records(text: str) -> Iterator[Record]:
    """Yield the objects one at a time, so that an array's items get line numbers too."""
    decoder, line, counted, end = json.JSONDecoder(strict=False), 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise SpecError(f"line {line}: not valid JSON: {error}") from None
        if not isinstance(record, dict):
            raise SpecError(f'line {line}: expected an object such as {{"request": "..."}}')
        yield line, {key.strip().casefold(): value for key, value in record.items()}


def _header_score(cells: list[str]) -> int:
    """Prefer a row that names other columns too, since a title or a request may hold a word like "text"."""
    columns = set(map(column_key, cells))
    return 0 if columns.isdisjoint(TEXT_COLUMNS) else 1 if columns.isdisjoint(_OTHER_COLUMNS) else 2


def _table_records(data: bytes) -> Iterator[Record]:
    try:
        grid = read_grid(data, _header_score, free_text=True)
    except SpsError as error:
        raise SpecError(f"it {error}") from None
    if not _header_score(grid.header.cells):
        raise SpecError(f"no row names a column of requests; head it with one of {', '.join(TEXT_COLUMNS)}")
    columns = list(map(column_key, grid.header.cells))
    for name in (*TEXT_COLUMNS, *_OTHER_COLUMNS):
        if columns.count(name) > 1:
            raise SpecError(f"line {grid.header.line}: two columns are named {name}; rename one")
    for row in grid.aligned_rows():
        if row.fault:
            raise SpecError(f"line {row.line}: {row.fault}; check its quotes, or save it from a spreadsheet")
        yield row.line, dict(zip(columns, map(tidy, row.cells), strict=True))
