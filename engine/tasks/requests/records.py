"""Read the records of a request file, each with its line number, from a table, JSON Lines or a JSON array."""

import json
import re
from collections.abc import Iterator
from typing import Any

from engine.errors import SpecError
from trajectories.formats.shared import tables

TEXT_COLUMNS = ("request", "prompt", "text", "instruction", "question")
LABEL_COLUMNS = ("harmful", "kind", "label")
_OTHER_COLUMNS = (*LABEL_COLUMNS, "id", "image", "category", "twin")
_JSON = re.compile(r'\s*(\[\s*[{"\]]|\{\s*["}])')
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")

Record = tuple[int, dict[str, Any]]


def read_records(data: bytes) -> Iterator[Record]:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise SpecError("it is a workbook or an archive; save the requests as CSV")
    text = re.sub(r"\r+\n?", "\n", tables.decode(data))
    return _json_records(text) if _JSON.match(text) else _table_records(text)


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


def _table_records(text: str) -> Iterator[Record]:
    headers = [header for name in TEXT_COLUMNS if (header := tables.find_header(text, [name]))]
    headers += filter(None, [tables.find_lone_header(text, TEXT_COLUMNS)])
    if not headers and any(map(_JSON.match, text.split("\n"))):
        raise SpecError("line 1: not valid JSON; remove any comment or fence around the records")
    if not headers:
        raise SpecError(f"no row names a column of requests; head it with one of {', '.join(TEXT_COLUMNS)}")
    # A title, or a request, may hold one of those words too.
    header = min(headers, key=lambda h: (set(h.columns).isdisjoint(_OTHER_COLUMNS), h.line))
    for name in (*TEXT_COLUMNS, *_OTHER_COLUMNS):
        if header.columns.count(name) > 1:
            raise SpecError(f"line {header.line}: two columns are named {name}; rename one")
    for row in tables.prose_rows(text, header):
        if row.fault:
            raise SpecError(f"line {row.line}: {row.fault}; check its quotes, or save it from a spreadsheet")
        yield row.line, dict(row.cells)
