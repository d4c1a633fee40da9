"""A menu from which one key chooses."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.screen import ModalScreen

from tui.widgets.pane import Pane
from tui.widgets.rows import Row, Span


class _Options(Pane):
    def __init__(self, title: str, options: Sequence[tuple[str, str]]) -> None:
        super().__init__(title)
        self._options = [*options, ("esc", "Cancel")]
        self.styles.height = len(self._options) + 2

    def build_rows(self) -> list[Row]:
        return [
            [
                Span(f"{key:<5}", "key", f"screen.choose('{key}')"),
                Span(text, "text", f"screen.choose('{key}')"),
            ]
            for key, text in self._options
        ]


class Choice(ModalScreen[str | None]):
    """Returns the key of the chosen option, or None if it is cancelled."""

    def __init__(self, title: str, options: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._keys = [key for key, _ in options]
        self._pane = _Options(title, options)
        for key in (*self._keys, "escape"):
            self._bindings.bind(key, f"choose('{key}')", priority=True)

    def compose(self) -> ComposeResult:
        yield self._pane

    def action_choose(self, key: str) -> None:
        if self.is_active:
            self.dismiss(key if key in self._keys else None)
