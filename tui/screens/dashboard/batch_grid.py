"""The grid of a batch: models by variants, with a mark for each repeat, or by conditions for requests."""

import re
from math import ceil
from statistics import fmean
from typing import NamedTuple

from rich.cells import cell_len

from trajectories.util import formatting
from trajectories.util.text import one_line
from tui.screens.dashboard.board import FAILED, PASSED, Board
from tui.screens.dashboard.short_names import short_names
from tui.widgets.pane import Pane
from tui.widgets.rows import Row, Span, fit, fit_middle, row_width

_MIN_COLUMN = 9
_TOTALS = (("passed", 10), ("mean", 6), ("spent", 10))


class _Line(NamedTuple):
    columns: list[str]
    model: str | None = None  # None for the heading
    part: int = 0  # where the marks, or the heading, take several lines


def _split_in_two(name: str) -> tuple[str, ...]:
    halves = re.fullmatch(r"(.+ |.+?_)(.+)", name)
    return (halves[1].rstrip(), halves[2]) if halves else (name,)


class BatchGrid(Pane, can_focus=False):
    def __init__(self, board: Board) -> None:
        super().__init__("Grid", id="grid")
        self._board = board
        self._places: dict[str, dict[str, list[int]]] = {}  # by model and column, indexes of cells
        self._lines: list[_Line] = []
        self._widths: dict[str, int] = {}
        self._headings: dict[str, tuple[str, ...]] = {}
        self._name_width = self._marks_across = 0
        self._short: dict[str, str] = {}
        self._has_totals = False

    def count_rows(self) -> int:
        self._places, self._widths = {}, {}
        for index, cell in enumerate(self._board.cells):
            self._places.setdefault(cell.row, {}).setdefault(cell.group or cell.column, []).append(index)
            self._widths[cell.group or cell.column] = 0
        self._lines = self._lay_out() if self._places else []
        return len(self._lines)

    def _lay_out(self) -> list[_Line]:
        """Return the grid's lines. Marks wrap within a column, and columns that don't fit go below."""
        repeats = max(len(place) for places in self._places.values() for place in places.values())
        self._headings = {name: (one_line(name),) for name in self._widths}
        self._widths = self._wanted_widths(repeats, gap=2)
        spare = max(self.text_width // 3, self.text_width - sum(self._widths.values()) - 1)
        self._name_width = min(max(cell_len(one_line(name)) for name in self._places), spare)
        self._short = short_names(set(map(one_line, self._places)), self._name_width)
        room = self.text_width - self._name_width - 1
        self._has_totals = sum(self._widths.values()) + sum(width for _, width in _TOTALS) <= room
        if sum(self._widths.values()) > room:
            self._headings = {name: _split_in_two(one_line(name)) for name in self._widths}
            self._widths = self._wanted_widths(repeats, gap=1)
        names = list(self._widths)
        across, self._marks_across = len(names), repeats
        if sum(self._widths.values()) > room:
            across = max(1, min(across, room // _MIN_COLUMN))
            share = max(3, room // across)
            self._widths, self._marks_across = (
                dict.fromkeys(names, share),
                max(1, (share - 2) // 2 if self._mark_width == 2 else share - 3),
            )
        parts = range(ceil(repeats / self._marks_across))
        lines = []
        for band in (names[start : start + across] for start in range(0, len(names), across)):
            lines += [_Line(band, None, part) for part in range(max(len(self._headings[c]) for c in band))]
            lines += [_Line(band, model, part) for model in self._places for part in parts]
        return lines

    @property
    def _mark_width(self) -> int:
        """Return the cells that a mark takes. Requests have dozens of marks, so those have no gaps."""
        return 1 if self._board.cells[0].group else 2

    def _wanted_widths(self, repeats: int, gap: int) -> dict[str, int]:
        widest = {name: max(map(cell_len, words)) for name, words in self._headings.items()}
        return {
            name: max(width, 2 * repeats if self._mark_width == 2 else repeats + 2) + gap
            for name, width in widest.items()
        }

    def _indexes(self, line: _Line, column: str) -> list[int]:
        if line.model is None:
            return []
        each = self._marks_across
        return self._places[line.model].get(column, [])[line.part * each : (line.part + 1) * each]

    def row(self, index: int) -> Row:
        line = self._lines[index]
        name = self._short[one_line(line.model)] if line.model and line.part == 0 else " " * self._name_width
        row = [Span(f"{name} ", "secondary")]
        for column in line.columns:
            width = self._widths[column]
            if line.model is None:
                words = (*self._headings[column], "")[line.part]
                row.append(Span(f" {fit_middle(words, width - 1)}", "muted"))
            else:
                marks = self._marks(self._indexes(line, column))
                row += [*marks, Span(" " * (width - row_width(marks)))]
        return row + self._totals(line.model) if self._has_totals else row

    def _marks(self, indexes: list[int]) -> Row:
        board, row, gap = self._board, [], " "
        for index in indexes:
            mark, chosen = board.marks[index], index == board.selected
            action = f"screen.select({index})"
            row += [Span("[" if chosen else gap, "key", action), Span(mark.sign, mark.role, action)]
            gap = "]" if chosen else " " * (self._mark_width - 1)
        return [*row, Span(gap, "key")]

    def _totals(self, model: str | None) -> Row:
        if model is None:
            return [Span(fit(name, width, right=True), "muted") for name, width in _TOTALS]
        board = self._board
        indexes = [index for place in self._places[model].values() for index in place]
        cells = [board.cells[index] for index in indexes]
        # No submission counts as 0.
        scores = [
            board.cells[index].score or 0 for index in indexes if board.marks[index] in (PASSED, FAILED)
        ]
        costs = [cell.cost_usd for cell in cells if cell.cost_usd is not None]
        texts = (
            f"{sum(board.marks[index] is PASSED for index in indexes)}/{len(scores)}",
            formatting.score(fmean(scores) if scores else None),
            formatting.mark_inexact(formatting.money(sum(costs) if costs else None), board.status.estimated),
        )
        return [Span(fit(text, width, right=True)) for text, (_, width) in zip(texts, _TOTALS, strict=True)]

    def reading_order(self) -> list[int]:
        return [i for line in self._lines for column in line.columns for i in self._indexes(line, column)]

    def resized(self) -> None:
        self.redraw()
        self.show_selected()

    def show_selected(self) -> None:
        if self._board.cells:
            cell = self._board.cells[self._board.selected]
            column = cell.group or cell.column
            for number, line in enumerate(self._lines):
                if column in line.columns and self._board.selected in self._indexes(line, column):
                    self.reveal(number, margin=2)
        self.refresh()
