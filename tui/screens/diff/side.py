"""One of the two turns that are shown side by side."""

from dataclasses import replace

from trajectories import Run
from tui.screens.diff.marked import DIFFERS, MarkedText
from tui.widgets.document import Block, Document
from tui.widgets.rows import Row, Span
from tui.widgets.transcript import SUBAGENT_HINT, turn_blocks
from tui.widgets.wrapped import WrappedText

_ROWS_SEARCHED = 200  # for the first difference
_WORDS = ("prose", "thought")


def side_blocks(run: Run, number: int) -> list[Block]:
    """A turn as replay shows it, less the ways into a subagent, which only replay has."""
    blocks = turn_blocks(run, run.turn(number))
    for block in blocks:
        if block.lead.action:
            block.lead = block.lead._replace(action=None)
            block.body = WrappedText(block.body.text.removesuffix(SUBAGENT_HINT), block.body.kind)
    return blocks


def marked(own: list[Block], other: list[Block], *, whole: bool) -> list[Block]:
    """Each block against the other turn's block of the same sort and rank."""

    def sort_of(block: Block) -> tuple[str, str]:
        return block.body.kind, block.lead.text

    waiting: dict[tuple[str, str], list[WrappedText]] = {}
    for block in reversed(other):
        if block.searched:
            waiting.setdefault(sort_of(block), []).append(block.body)
    blocks = []
    for block in own:
        if block.searched:
            match = waiting.get(sort_of(block)) or [WrappedText("", "text")]
            block = replace(block, body=MarkedText(block.body, match.pop(), whole=whole))
        blocks.append(block)
    return blocks


class DiffSide(Document):
    """Its first column marks the lines that differ."""

    _seeking = False

    @property
    def text_width(self) -> int:
        return max(1, super().text_width - 1)

    def row(self, index: int) -> Row:
        row = super().row(index)
        return [Span("▌", "warn") if DIFFERS in row else Span(" "), *row]

    def set_blocks(self, blocks: list[Block], *, keep_place: bool = False) -> None:
        self._seeking = not keep_place
        super().set_blocks(blocks, keep_place=keep_place)

    def redraw(self) -> None:
        super().redraw()
        if self.size and self._seeking:
            self._seeking = False
            self.reveal(self._row_to_see(), margin=self.size.height // 3)

    def _row_to_see(self) -> int:
        """What a turn did matters more than what it said first."""
        deeds = (i for i, block in enumerate(self.blocks) if block.body.kind not in _WORDS and block.searched)
        first = self._starts[next(deeds, 0)]
        rows = (
            *range(first, min(self.row_count, first + _ROWS_SEARCHED)),
            *range(min(first, _ROWS_SEARCHED)),
        )
        return next((index for index in rows if DIFFERS in self.row(index)), first)
