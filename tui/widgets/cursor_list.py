"""A pane with a selected row."""

from textual.message import Message

from tui.widgets.pane import Pane


class CursorList(Pane):
    class Moved(Message):
        def can_replace(self, message: Message) -> bool:
            return isinstance(message, CursorList.Moved)

    cursor = 0

    def row_background(self, index: int) -> str:
        return "selected" if index == self.cursor else "background"

    def move_to(self, index: int) -> None:
        before, self.cursor = self.cursor, max(0, min(index, self.count_rows() - 1))
        self.reveal(self.cursor, margin=2)
        self.refresh_lines(before)
        self.refresh_lines(self.cursor)
        self.post_message(self.Moved())

    def resized(self) -> None:
        self.redraw()
        self.reveal(self.cursor)

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    async def clicked(self, index: int, x: int, clicks: int) -> None:
        self.move_to(index)
        if clicks == 2:
            await self.run_action("screen.open")
