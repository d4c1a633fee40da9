"""Reads the first lines of a coding agent's JSON Lines log, to recognise its format."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from trajectories.core.codec import loads
from trajectories.formats.shared.jsonl import decode_line
from trajectories.formats.shared.logfile import LogFile

_LONG_LINE = 2**14


def leading_values(log: LogFile, marks: tuple[bytes, ...], lines: int = 12) -> Iterator[Any]:
    """Yield the JSON on the first lines, however long. A line without one of the `marks` may be left out."""
    if log.is_indented:
        return
    if log.only_line is not None:
        yield log.only_line
        return
    head = log.head
    ends_in_long_line = len(head) - head.rfind(b"\n") > _LONG_LINE
    may_be_cut = ends_in_long_line and head.lstrip()[:2] in (b'{"', b"{ ", b"[{")
    if not may_be_cut and not any(mark in head for mark in marks):
        return
    with closing(log.lines()) as all_lines:
        for line in islice(all_lines, lines):
            data = line.data or b""
            # An indented line is a part of a document, even if it is valid by itself.
            if not data.startswith((b"  ", b"\t")) and any(mark in data for mark in marks):
                yield decode_line(line, loads)[0]
