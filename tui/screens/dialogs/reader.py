"""A dialog that shows a text, such as help or a list of warnings."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from tui.widgets.document import Block, Document


class Reader(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,f1", "dismiss", priority=True)]

    def __init__(self, title: str, blocks: list[Block]) -> None:
        super().__init__()
        self._document = Document()
        self._document.set_titles(title, "↑↓ scroll · esc close")
        self._document.blocks = blocks

    def compose(self) -> ComposeResult:
        yield self._document
