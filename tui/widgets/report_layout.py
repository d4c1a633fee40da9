"""Lays out the tables of reports and studies as lines of a given width, for screens and for pipes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from textwrap import wrap
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

from trajectories.report.tables import Block, Cell, Table

_GAP = 2
_NARROWEST_NAME = 16


class Piece(NamedTuple):
    text: str
    role: str = "text"
    cell: Cell | None = None
    about: str = ""  # names the cell's list of runs


Line = list[Piece]


def text_lines(blocks: Iterable[Block], width: int = 80) -> list[str]:
    """Return paragraphs and tables as plain lines. A table with a title gets a blank line above it."""
    lines: list[str] = []
    for block in blocks:
        if lines and lines[-1] and (block.title if isinstance(block, Table) else not block):
            lines.append("")
        if isinstance(block, Table):
            lines += ["".join(piece.text for piece in line).rstrip() for line in lay_out([block], width)]
        else:
            lines += wrap(block, width, break_on_hyphens=False)
    return lines[:-1] if lines and not lines[-1] else lines


def lay_out(tables: Sequence[Table], width: int) -> list[Line]:
    lines: list[Line] = []
    for table in tables:
        if table.title:
            lines.append([Piece(table.title, "key")])
        lines += _legend(table, width) if table.name_columns == len(table.headings) else _grid(table, width)
        lines += [[Piece(text, "muted")] for text in wrap(table.note, max(width, 20), break_on_hyphens=False)]
        lines.append([])
    return lines[:-1]


def _legend(table: Table, width: int) -> Iterator[Line]:
    for row in table.rows:
        words = ": ".join(cell.text for cell in row)
        yield from ([Piece(text)] for text in wrap(words, max(width, 20), subsequent_indent="    "))


def _grid(table: Table, width: int) -> Iterator[Line]:
    """Lay out a table in columns.

    If they do not fit, the first name becomes a heading above its rows, then long names get their own lines,
    and then the last columns move to a block below.
    """
    columns = zip(table.headings, zip(*table.rows, strict=True), strict=True)
    widths = [max(cell_len(heading), *(cell_len(cell.text) for cell in cells)) for heading, cells in columns]
    grouped = table.name_columns > 1 and _total_width(widths, _GAP) > width
    names, indent = range(grouped, table.name_columns), [Piece(" " * _GAP)] * grouped
    room = width - _GAP * grouped
    gap = 1 if _total_width(widths[grouped:], 1) <= room < _total_width(widths[grouped:], _GAP) else _GAP
    while (
        _total_width(widths[grouped:], gap) > room and max(widths[index] for index in names) > _NARROWEST_NAME
    ):
        widths[max(names, key=widths.__getitem__)] -= 1
    blocks = [list(names)]
    for index in range(table.name_columns, len(widths)):
        if (
            len(blocks[-1]) > len(names)
            and _total_width([widths[i] for i in (*blocks[-1], index)], gap) > room
        ):
            blocks.append(list(names))
        blocks[-1].append(index)
    for block in blocks:
        if block is not blocks[0]:
            yield []
        if grouped and table.headings[0] != "model":
            yield [Piece(table.headings[0], "muted")]
        headings = (
            _pad(table.headings[index], widths[index], right=index >= table.name_columns) for index in block
        )
        yield indent + _spaced([Piece(heading, "muted") for heading in headings], gap)
        for first, rows in groupby(table.rows, lambda row: row[0].text):
            if grouped:
                yield from ([Piece(part, "strong")] for part in chop_cells(first, max(width, 2)))
            for row in rows:
                yield from (
                    indent + line for line in _row(table, row, {i: widths[i] for i in block}, room, gap)
                )


def _row(table: Table, row: list[Cell], widths: dict[int, int], room: int, gap: int) -> Iterator[Line]:
    """Lay out one row. A name that overruns its column is not cut: it ends the line, and the rest follows."""
    line: Line = []
    start = 0
    for index, width in widths.items():
        piece = _piece(table, row, index)
        if cell_len(piece.text) <= width:
            line.append(piece._replace(text=_pad(piece.text, width, right=index >= table.name_columns)))
        else:
            margin = [Piece(" " * (start - gap))] * bool(start)
            for part in chop_cells(piece.text, max(room - start, 2)):
                yield _spaced([*line, piece._replace(text=part)], gap)
                line = margin
            line = [Piece(" " * (start + width))]
        start += width + gap
    yield _spaced(line, gap)


def _pad(text: str, width: int, *, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _total_width(widths: list[int], gap: int) -> int:
    return sum(widths) + gap * (len(widths) - 1)


def _piece(table: Table, row: list[Cell], index: int) -> Piece:
    cell, names = row[index], [cell.text for cell in row[: table.name_columns]]
    if index < table.name_columns:
        return Piece(cell.text, "secondary", cell, " · ".join(names[: index + 1]))
    return Piece(cell.text, "text", cell if cell.text else None, " · ".join([*names, table.headings[index]]))


def _spaced(pieces: Line, gap: int) -> Line:
    return [part for piece in pieces for part in (Piece(" " * gap), piece)][1:]
