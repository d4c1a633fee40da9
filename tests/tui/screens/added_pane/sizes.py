"""A pane with a key of its own, as a contributor would add it."""

from trajectories.util.text import one_line
from tui.screens.replay.panes.base import ReplayPane
from tui.screens.shared.keys import Key
from tui.widgets.rows import Span


class SizesPane(ReplayPane):
    TITLE = "Output sizes"
    KEYS = (
        Key("z", "unit", "Count lines or characters", "unit", when=lambda s: s.turn_number > 1, first=True),
    )
    in_lines = False

    def build_rows(self):
        rows = [[Span(f"by {one_line(self.view.run.header.model or 'nobody')}")]]
        for _, result in self.view.turn.exchanges if self.view.turn else []:
            size = len(result.output.splitlines() if self.in_lines else result.output)
            rows.append(
                [Span(f"turn {self.view.number}: {size} {'lines' if self.in_lines else 'characters'}")]
            )
        return rows

    def action_unit(self):
        self.in_lines = not self.in_lines
        self.redraw()
