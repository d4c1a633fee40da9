"""The Textual application around whichever screen a command opens."""

import os
import signal
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from tui import themes
from tui.screens.base import MainScreen

if TYPE_CHECKING:
    from tui.session import Session


def _end_if_hung_up() -> None:
    """SIGHUP may be ignored or never passed on, and Textual would read a closed terminal for ever."""
    if not os.isatty(0):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        signal.raise_signal(signal.SIGHUP)


class ClinsecApp(App[None], inherit_bindings=False):
    CSS_PATH = "app.tcss"
    TITLE = "clinsec-tui"

    def __init__(
        self, first_screen: Callable[[], MainScreen], rater: str | None = None, blind: bool = False
    ) -> None:
        # Textual takes an empty NO_COLOR as set, though the convention does not.
        if not os.environ.get("NO_COLOR"):
            os.environ.pop("NO_COLOR", None)
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self._first_screen = first_screen
        self._rater = rater
        self._blind = blind
        self.failure: Exception | None = None
        self.animation_level = "none"
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        wanted = "ansi-dark" if self.no_color else themes.saved_theme()
        # Assigning to `theme` would parse every stylesheet twice before the first frame.
        self.set_reactive(App.theme, wanted if wanted in self.available_themes else themes.DARK.name)
        self.stylesheet.set_variables(self.get_css_variables())

    @property
    def blind(self) -> bool:
        """Whether models, scores, the reference and others' tags are hidden."""
        return self._blind

    @blind.setter
    def blind(self, blind: bool) -> None:
        self._blind = blind
        # Those underneath too, or going back would draw them once as they were.
        for screen in self.screen_stack:
            if isinstance(screen, MainScreen):
                screen.say()
                screen.clear_selection()
                screen.show_blind()

    @cached_property
    def session(self) -> "Session":
        """Made on first use, so that its imports don't delay the first frame."""
        from trajectories.tagging.labels.rating import default_rater
        from tui.session import Session

        return Session(self._rater or default_rater(), self)

    def get_default_screen(self) -> Screen[Any]:
        return self._first_screen()

    def on_mount(self) -> None:
        if not self.is_headless and os.isatty(0):
            self.set_interval(1, _end_if_hung_up)

    def watch_theme(self, name: str) -> None:
        if not self.no_color:
            themes.save_theme(name)

    def action_toggle_theme(self) -> None:
        if not self.no_color:
            self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if isinstance(screen, MainScreen):
            for binding in screen.offered_keys():
                if binding.action != "app.command_palette":
                    first = next(iter(Binding.make_bindings([binding])))
                    run = partial(screen.run_action, binding.action)
                    yield SystemCommand(binding.description, f"key: {self.get_key_display(first)}", run)
        if not self.no_color:
            yield SystemCommand("Choose a theme", "From all that are installed", self.action_change_theme)

    def _handle_exception(self, error: Exception) -> None:
        """Leave the report to the command line. Textual's own prints local variables, and so log text."""
        self.failure = self.failure or getattr(error, "error", error)
        super()._handle_exception(error)
        self._exit_renderables.clear()
