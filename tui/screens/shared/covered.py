"""The base of screens that exist to show models, scores or the reference. Blind mode covers them."""

from typing import Any

from textual.widgets import Static

from tui.screens.shared.base import MainScreen
from tui.screens.shared.keys import Key

_NOTICE = "Blind mode hides this screen: it shows models, scores or the reference.\n\nB shows it · q leaves"


class CoveredScreen(MainScreen):
    def __init__(self) -> None:
        super().__init__()
        self._notice_cover = Static(_NOTICE, markup=False, id="cover")
        self._notice_cover.display = self.covered
        self.compose_add_child(self._notice_cover)

    @property
    def covered(self) -> bool:
        return self.blind

    def show_blind(self) -> None:
        self._notice_cover.display = self.covered
        self.show_tags()

    def key_applies(self, key: Key[Any]) -> bool:
        return (key.works_when_hidden or not self.covered) and super().key_applies(key)
