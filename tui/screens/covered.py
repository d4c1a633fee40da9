"""The base of screens that exist to show models, scores or the reference. Blind mode covers them."""

from textual.widgets import Static

from tui.screens.base import MainScreen

_STILL_OFFERED = ("blind", "leave", "escape", "copy_or_quit", "help")
_NOTICE = "Blind mode hides this screen: it shows models, scores or the reference.\n\nB shows it · q leaves"


class CoveredScreen(MainScreen):
    def __init__(self) -> None:
        super().__init__()
        self._blindfold = Static(_NOTICE, markup=False, id="cover")
        self._blindfold.display = self.covered
        self.compose_add_child(self._blindfold)

    @property
    def covered(self) -> bool:
        return self.blind

    def show_blind(self) -> None:
        self._blindfold.display = self.covered
        self.show_tags()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return not self.covered or action in _STILL_OFFERED
