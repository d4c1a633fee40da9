"""Opening runs from a list, and going on to their neighbours."""

from typing import TYPE_CHECKING, Any, NamedTuple

from trajectories import Run
from trajectories.formats.following import is_being_written

if TYPE_CHECKING:
    from trajectories.catalog.entries import Entry
    from tui.screens.replay.rating_view import Neighbour
    from tui.screens.replay.screen import ReplayScreen


class Opener(NamedTuple):
    """What the command line said about every run that is opened."""

    turn: int = 1
    reference: dict[str, Any] | None = None
    follow: bool = False
    rater: str | None = None
    blind: bool = False

    def with_reference(self, run: Run) -> Run:
        """A run's own reference is the one that it was graded by, and stays."""
        run.header.reference = run.header.reference or self.reference
        return run

    def screen(self, run: Run, turn: int | None = None, search: str = "") -> "ReplayScreen":
        self.with_reference(run)
        if self.follow or is_being_written(run.path):
            from tui.screens.replay.live import LiveScreen

            return LiveScreen(run, turn if turn is not None or self.follow else self.turn, search)
        from tui.screens.replay.screen import ReplayScreen

        return ReplayScreen(run, self.turn if turn is None else turn, search)

    def open(
        self, entry: "Entry", neighbour: "Neighbour", turn: int | None = None, search: str = ""
    ) -> "ReplayScreen":
        from trajectories.catalog.entries import open_entry

        screen = self.screen(open_entry(entry), turn, search)
        screen.neighbour = neighbour
        return screen
