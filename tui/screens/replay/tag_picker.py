"""The dialog for choosing a tag. The first word typed finds the tag, and the rest is the note."""

from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input

from trajectories.tagging.tags import Tag
from trajectories.tagging.taxonomy import is_tag_name
from trajectories.util.text import one_line
from tui.screens.dialogs.prompt import wait_for_typed_keys
from tui.widgets.cursor_list import CursorList
from tui.widgets.rows import Row, Span, fit, shorten

Place = tuple[int | None, int | None]  # the first and the last turn


class Picked(NamedTuple):
    tag: str
    place: Place
    note: str


def matching(word: str, names: list[str]) -> list[str]:
    """Return the names that equal `word`, start with it, have it as initials or contain it, in that order."""

    def rank(name: str) -> int:
        initials = "".join(part[:1] for part in name.split("-"))
        return [name == word, name.startswith(word), initials == word, word in name, True].index(True)

    return sorted((name for name in names if rank(name) < 4), key=rank)


class _Tags(CursorList, can_focus=False):
    def __init__(self, taxonomy: dict[str, str]) -> None:
        super().__init__()
        self.taxonomy = taxonomy
        self.names = list(taxonomy)

    def count_rows(self) -> int:
        return len(self.names)

    def row(self, index: int) -> Row:
        name = self.names[index]
        description = self.taxonomy.get(name, "(add it to the taxonomy)")
        return [
            Span("▸" if index == self.cursor else " ", "key"),
            Span(fit(name, 21), "text" if name in self.taxonomy else "accent"),
            Span(shorten(one_line(description), self.text_width - 22), "muted"),
        ]


class TagPicker(ModalScreen[Picked | None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", priority=True),
        Binding("escape,ctrl+c", "dismiss(None)", priority=True),
        Binding("tab", "place", priority=True),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
    ]

    def __init__(self, taxonomy: dict[str, str], places: list[Place], rater: str, text: str = "") -> None:
        super().__init__()
        self._places = places
        self._rater = rater
        self._word: str | None = None
        self._list = _Tags(taxonomy)
        self._input = Input(
            text, "a few letters of the tag, then a note", compact=True, select_on_focus=False
        )
        self._box = Vertical(self._input, self._list)
        self._box.border_subtitle = "enter save · ↑↓ choose · tab turn or run · esc cancel"

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.set_focus(self._input)
        self._show_place()
        self.on_input_changed()

    def _show_place(self) -> None:
        first, last = self._places[0]
        place = Tag(tag="", turn=first, last_turn=last, evidence="").place
        self._box.border_title = Content(f"Tag {place} as {one_line(self._rater)}")

    def on_input_changed(self) -> None:
        word = self._input.value.strip().partition(" ")[0].lower()
        if word != self._word:
            self._word, taxonomy = word, self._list.taxonomy
            new = [word] if word not in taxonomy and is_tag_name(word) else []
            self._list.names = matching(word, list(taxonomy)) + new
            self._list.redraw()
            self._list.move_to(0)

    def action_place(self) -> None:
        self._places.append(self._places.pop(0))
        self._show_place()

    async def action_move(self, rows: int) -> None:
        await self._apply_typed_keys()
        self._list.action_move(rows)

    async def _apply_typed_keys(self) -> None:
        await wait_for_typed_keys(self._input)
        self.on_input_changed()

    async def action_open(self) -> None:
        await self._apply_typed_keys()
        if self._list.names:
            note = self._input.value.strip().partition(" ")[2].strip()
            self.dismiss(Picked(self._list.names[self._list.cursor], self._places[0], note))
