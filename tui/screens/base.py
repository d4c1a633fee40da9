"""What the main screens share: keys that explain themselves, prompts and brief messages."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar, cast

from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.timer import Timer

from trajectories import FilterError, LogError
from trajectories.util.text import one_line
from tui.widgets.bar import Bar, key_hints
from tui.widgets.document import Block, label
from tui.widgets.rows import Row, Span, shorten
from tui.widgets.wrapped import WrappedText

if TYPE_CHECKING:
    from tui.app import ClinsecApp
    from tui.session import Session

_MESSAGE_SECONDS = 4


def key(keys: str, action: str, description: str) -> Binding:
    """With priority, keys act in the order typed, even when one of them opens a prompt."""
    return Binding(keys, action, description, priority=True, id=action)


def _name_of(action: str) -> str:
    """Without its arguments, so that a key and its opposite have one name."""
    return action.partition("(")[0]


class MainScreen(Screen[None], inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("B", "blind", "Blind mode: hide models, scores, the reference and others' tags"),
        key("at", "rater", "Change the rater's name"),
        key("T", "app.toggle_theme", "Switch between light and dark"),
        key("ctrl+p", "app.command_palette", "Command palette, with more themes"),
        key("question_mark,f1", "help", "Help"),
        key("q", "leave", "Back, or quit"),
        key("ctrl+c", "copy_or_quit", "Copy the text selected with the mouse, or quit"),
    ]
    LEGEND: ClassVar[tuple[tuple[str, str], ...]] = ()

    def __init__(self) -> None:
        super().__init__()
        self.key_bar = Bar(self._key_row, id="keys")
        self._message = ""
        self._message_timer: Timer | None = None

    @property
    def session(self) -> "Session":
        return cast("ClinsecApp", self.app).session

    @property
    def blind(self) -> bool:
        return cast("ClinsecApp", self.app).blind

    def show_tags(self) -> None:
        """Labels or the rater have changed."""

    def show_blind(self) -> None:
        """Blind mode has begun or ended. The screen may be under another."""
        self.show_tags()

    def action_blind(self) -> None:
        cast("ClinsecApp", self.app).blind = not self.blind
        self.say(
            "Blind: no model, grade or reference, and only your own tags" if self.blind else "All is shown"
        )

    async def action_rater(self) -> None:
        def rename(name: str | None) -> None:
            if name and name.strip():
                self.session.rater = name.strip()
                self.show_tags()
                self.say(f"Rating as {self.session.rater}")

        await self.ask("rater", rename, self.session.rater)

    def hints(self) -> list[tuple[str, str, str]]:
        """The key bar's entries, most wanted first."""
        raise NotImplementedError

    def _key_row(self, width: int) -> Row:
        if self._message:
            return [Span(shorten(f" {self._message}", width), "warn")]
        leave = "back" if self is not self.app.screen_stack[0] else "quit"
        hints = [*self.hints(), ("?", "help", "help"), ("q", leave, "leave")]
        return key_hints([(keys, title, f"screen.{action}") for keys, title, action in hints], width)

    def say(self, message: str = "") -> None:
        """Show a message in place of the keys, for a moment."""
        if self._message_timer is not None:
            self._message_timer.stop()
        self._message = one_line(message)
        self._message_timer = self.set_timer(_MESSAGE_SECONDS, self.say) if message else None
        self.key_bar.redraw()

    async def ask(
        self,
        title: str,
        then: Callable[[str | None], None],
        hint: str = "",
        value: str = "",
        on_change: Callable[[str], None] | None = None,
    ) -> None:
        from tui.screens.dialogs.prompt import Prompt

        await self.app.push_screen(Prompt(title, hint, value, on_change), then)

    async def choose(
        self, title: str, options: Sequence[tuple[str, str]], then: Callable[[str], object]
    ) -> None:
        """Each option is a key and its meaning. `then` is not called on Escape."""
        from tui.screens.dialogs.choice import Choice

        def chosen(key: str | None) -> None:
            if key:
                then(key)

        await self.app.push_screen(Choice(title, options), chosen)

    @contextmanager
    def saying_errors(self) -> Iterator[None]:
        """For what the user or a file can get wrong, which must not end the program."""
        try:
            yield
        except LogError as error:
            from trajectories.catalog.blind import without_paths

            self.say(without_paths(str(error)) if self.blind else str(error))
        except FilterError as error:
            self.say(str(error))

    async def read_out(self, title: str, blocks: list[Block]) -> None:
        from tui.screens.dialogs.reader import Reader

        await self.app.push_screen(Reader(title, blocks))

    def offered_keys(self) -> list[Binding]:
        """Those that apply now: the key bar's in its order, then the screen's own, then every screen's."""
        layers = type(self).__mro__[: type(self).__mro__.index(MainScreen) + 1]
        bindings = [binding for layer in layers for binding in vars(layer).get("BINDINGS", ())]
        on_bar = [_name_of(action) for _, _, action in self.hints()]

        def place(binding: Binding) -> int:
            name = _name_of(binding.action)
            return on_bar.index(name) if name in on_bar else len(on_bar)

        return sorted((b for b in bindings if self.check_action(_name_of(b.action), ())), key=place)

    async def action_help(self) -> None:
        def entry(names: str, meaning: str) -> Block:
            return Block(WrappedText(meaning, "prose"), Span(f"{names:<14}", "key"), Span(" " * 14))

        blocks = []
        for binding in self.offered_keys():
            names = (self.app.get_key_display(single) for single in Binding.make_bindings([binding]))
            blocks.append(entry(" ".join(names), binding.description))
        blocks.append(entry("↑ ↓ k j", "Move in the pane; also PgUp, PgDn, Home, End and the mouse"))
        await self.read_out("Help", [*blocks, label(""), *(entry(*item) for item in self.LEGEND)])

    def action_leave(self) -> None:
        if self is self.app.screen_stack[0]:
            self.app.exit()
        else:
            self.dismiss()

    def action_copy_or_quit(self) -> None:
        if selected := self.get_selected_text():
            self.copy(selected, "the selection")
            self.clear_selection()
        else:
            self.action_leave()

    def copy(self, text: str, what: str) -> None:
        self.app.copy_to_clipboard(text)
        self.say(f"Sent {what} to the terminal's clipboard ({len(text):,} characters)")
