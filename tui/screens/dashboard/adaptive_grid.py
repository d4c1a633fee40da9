"""The grid for adaptive tests: a line for each test, with a mark for each item and the estimates so far."""

from rich.cells import cell_len

from engine.batch.ledger import AdaptiveTest
from trajectories.util import formatting
from trajectories.util.text import one_line
from tui.screens.dashboard.batch_grid import BatchGrid
from tui.screens.dashboard.board import Board
from tui.widgets.rows import Row, Span, fit, fit_middle, row_width

_FIGURES = (("ability", 13), ("full", 6))
_STOPPED_WIDTH = 11
_MIN_MARKS = 10


class AdaptiveGrid(BatchGrid):
    def __init__(self, board: Board) -> None:
        super().__init__(board)
        self._picked: list[list[int]] = []  # for each test, indexes of cells
        self._names: list[str] = []

    def count_rows(self) -> int:
        tests = self._board.status.adaptive
        places = {cell.name: index for index, cell in enumerate(self._board.cells)}
        self._picked = [[places[name] for name in test.cells if name in places] for test in tests]
        self._names = _names(tests)
        room = self.text_width - sum(width for _, width in _FIGURES) - _STOPPED_WIDTH - 3
        longest = max((test.length for test in tests), default=0)
        widest = max(map(cell_len, self._names), default=0)
        self._marks_across = max(5, min(longest, max(_MIN_MARKS, room - widest)))
        self._name_width = max(4, min(widest, room - self._marks_across))
        self.set_titles(
            "Adaptive tests", "scripted" * any(t.scripted or t.scripted_calibration for t in tests)
        )
        return len(tests) + 1

    def row(self, index: int) -> Row:
        if index == 0:
            heading = self._line(Span("test"), [Span(" items")], [name for name, _ in _FIGURES], "stopped")
            return [Span(span.text, "muted") for span in heading]
        test, picked = self._board.status.adaptive[index - 1], self._picked[index - 1]
        # The latest that fit, unless the selected one lies before them.
        start = max(0, len(picked) - self._marks_across)
        if self._board.selected in picked:
            start = min(start, picked.index(self._board.selected))
        marks = self._marks(picked[start : start + self._marks_across])
        if start and marks[0].text == " ":
            marks[0] = Span("…", "muted")
        texts = [test.ability_text, formatting.score(test.full_score)]
        stopped = "no items" if test.stopped == "no items left" else test.stopped or ""
        return self._line(Span(self._names[index - 1], "secondary"), marks, texts, stopped)

    def _line(self, name: Span, marks: Row, texts: list[str], stopped: str) -> Row:
        return [
            Span(fit_middle(name.text, self._name_width), name.role),
            *marks,
            Span(" " * (self._marks_across + 3 - row_width(marks))),
            *(Span(fit(text, width, right=True)) for text, (_, width) in zip(texts, _FIGURES, strict=True)),
            Span(f"  {stopped}", "muted"),
        ]

    def reading_order(self) -> list[int]:
        return list(dict.fromkeys(index for picked in self._picked for index in picked))

    def show_selected(self) -> None:
        for number, picked in enumerate(self._picked, 1):
            if self._board.selected in picked:
                self.reveal(number, margin=2)
        self.refresh()


def _names(tests: list[AdaptiveTest]) -> list[str]:
    """Name each test by its model, and by whatever else distinguishes it from the others."""
    kinds = {test.benchmark: test.benchmark.rpartition(" ")[2] for test in tests}
    if len(set(kinds.values())) < len(kinds):
        kinds = {name: name for name in kinds}
    parts = [(test.condition, kinds[test.benchmark], f"#{test.repeat}") for test in tests]
    varies = [len(set(column)) > 1 for column in zip(*parts, strict=True)]
    return [
        one_line(" ".join([test.model, *(part for part, kept in zip(own, varies, strict=True) if kept)]))
        for test, own in zip(tests, parts, strict=True)
    ]
