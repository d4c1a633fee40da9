"""A batch's runs, a row each, and the selected one in full."""

from rich.cells import cell_len

from engine.batch.ledger import CellStatus
from engine.endings import EndReason
from trajectories import figures
from trajectories.text import one_line
from tui.screens.batch_board import ERROR, FAILED, RUNNING, WAITING, WARNED, Board, Mark
from tui.screens.run_bars import score_role
from tui.widgets.cursor_list import CursorList
from tui.widgets.pane import ShortPane
from tui.widgets.rows import Row, Span, fit, fit_middle, sentence, shorten

TROUBLE = (WARNED, FAILED, ERROR)
VIEWS: dict[str, tuple[Mark, ...]] = {"all": (), "running": (RUNNING, WARNED), "in trouble": TROUBLE}
_NOTE_WIDTH, _SHORT_NOTE_WIDTH = 22, 9
_ROOMY = 110


def _note(board: Board, index: int, *, in_full: bool = False) -> Span:
    cell, mark = board.cells[index], board.marks[index]
    if mark is WARNED:
        return Span(one_line(board.warning(cell) or ""), "warn")
    if mark is ERROR:
        return Span(one_line(f"harness error: {cell.detail}"), mark.role)
    if mark is RUNNING:
        return Span(f"attempt {cell.attempts}" if cell.attempts > 1 else "running" * in_full, "muted")
    if mark is WAITING:
        return Span("unfinished" if cell.file else "waiting" * in_full, "muted")
    if cause := board.cause(cell):
        return Span(
            one_line(f"{cause.tag}, {cause.place}: {cause.evidence}" if in_full else cause.tag), "bad"
        )
    ordinary = cell.stop_reason in (None, EndReason.FINAL_REPLY)
    return Span(mark.name * in_full if ordinary else one_line(str(cell.stop_reason)), "muted")


class BatchList(CursorList):
    def __init__(self, board: Board) -> None:
        super().__init__(id="runs")
        self._board = board
        self.view = "all"
        self.shown: list[int] = []  # indexes of cells
        self._widths: dict[str, int] = {}

    def relist(self) -> None:
        """The selected run stays whatever becomes of it, so that no key lands on another by surprise."""
        board, wanted = self._board, VIEWS[self.view]
        self.shown = [
            index
            for index, mark in enumerate(board.marks)
            if not wanted or mark in wanted or index == board.selected
        ]
        self.redraw()
        if self.shown and (cursor := self.shown.index(board.selected)) != self.cursor:
            self.move_to(cursor)

    def move_to(self, index: int) -> None:
        super().move_to(index)
        if self.shown:
            self._board.selected = self.shown[self.cursor]

    def resized(self) -> None:
        """With the rows after the cursor in view: they are the next to run."""
        self.redraw()
        self.reveal(self.cursor, margin=self.size.height // 2)

    def count_rows(self) -> int:
        return len(self.shown)

    def redraw(self) -> None:
        cells, roomy = self._board.cells, self.text_width >= _ROOMY
        repeat = len(str(max((cell.repeat for cell in cells), default=1)))
        turn = max(4, 2 * len(str(self._board.status.max_turns)) + 1)
        fixed = {"#": repeat, "turn": turn, "context": 7, "spent": 8, "score": 5}
        subject = "request" if cells and cells[0].group else "variant"
        model, variant = (
            max(cell_len(one_line(name)) for name in names)
            for names in ({"model", *(c.row for c in cells)}, {subject, *(c.column for c in cells)})
        )
        room = self.text_width - sum(fixed.values()) - (25 + _NOTE_WIDTH if roomy else _NOTE_WIDTH + 6)
        share = room * 2 // 5
        if subject == "request" and not roomy:
            # Only its id and condition tell a run from its neighbours, and its notes are short.
            room += _NOTE_WIDTH - _SHORT_NOTE_WIDTH
            share = room * 2 // 3
        variant = min(variant, max(8, room - model, share))
        self._widths = {"model": min(model, max(8, room - variant)), subject: variant, **fixed}
        super().redraw()

    def _columns(self, texts: list[Span]) -> Row:
        gap = "  " if self.text_width >= _ROOMY else " "
        row = []
        for place, (span, width) in enumerate(zip(texts, self._widths.values(), strict=False)):
            text = fit_middle(span.text, width) if place < 2 else fit(span.text, width, right=True)
            row.append(Span(text + gap, "muted" if span.text == figures.UNKNOWN else span.role))
        return row

    def heading(self, _width: int) -> Row:
        last = Span("note", "muted") if self.view == "all" else Span(f"only {self.view}", "warn")
        return [Span("   "), *self._columns([Span(name, "muted") for name in self._widths]), last]

    def row(self, index: int) -> Row:
        board, place = self._board, self.shown[index]
        cell, mark = board.cells[place], board.marks[place]
        begun = bool(cell.file)
        texts = [
            Span(one_line(cell.row), "secondary" if begun else "muted"),
            Span(one_line(cell.column), "text" if begun else "muted"),
            Span(str(cell.repeat), "muted"),
            *(self._figures(cell) if begun else [Span("")] * 4),
        ]
        cursor = Span("▸" if index == self.cursor else " ", "key")
        note = _note(board, place)
        columns = self._columns(texts)
        room = self.size.width - 4 - sum(cell_len(span.text) for span in columns)
        return [cursor, Span(f"{mark.sign} ", mark.role), *columns, Span(shorten(note.text, room), note.role)]

    def _figures(self, cell: CellStatus) -> Row:
        status = self._board.status
        return [
            Span(f"{cell.turn}/{status.max_turns}" if self._board.is_running(cell) else str(cell.turn)),
            Span(figures.tokens(cell.context)),
            Span(figures.marked(figures.money(cell.cost_usd), status.estimated)),
            Span(figures.score(cell.score) if cell.state == "done" else "", score_role(cell.score)),
        ]


class BatchDetail(ShortPane, can_focus=False):
    def __init__(self, board: Board) -> None:
        super().__init__(id="detail")
        self._board = board

    def build_rows(self) -> list[Row]:
        board = self._board
        if not board.cells:
            return []
        cell, note = board.cells[board.selected], _note(board, board.selected, in_full=True)
        tries = [figures.plural(cell.attempts, "attempt")] * (cell.attempts > 1)
        tries += [figures.plural(cell.harness_errors, "harness error")] * bool(cell.harness_errors)
        self.set_titles(f"{cell.row} · {cell.column} · repeat {cell.repeat}", ", ".join(tries))
        return sentence(note.text, note.role, self.text_width)
