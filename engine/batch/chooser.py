"""Decide which of a plan's cells to run."""

from collections.abc import Callable, Mapping
from typing import Protocol

from engine.batch.ledger import AdaptiveTest, CellStatus
from engine.batch.plan import Cell, Plan, at_key


class Chooser(Protocol):
    """Decides which cells to run: all of them, or those that adaptive tests pick."""

    tests: list[AdaptiveTest]

    def next_cells(self, cells: Mapping[str, CellStatus]) -> list[str]:
        """Return the cells that the results so far call for, except those returned by an earlier call."""

    def worst_case(self, cells: Mapping[str, CellStatus]) -> list[Cell]:
        """Return the largest and most expensive set of cells that may still have to run.

        Call `next_cells` first.
        """


class WholeGrid:
    """Picks every cell of the plan."""

    def __init__(self, plan: Plan) -> None:
        self.tests: list[AdaptiveTest] = []
        self._cells = plan.cells
        self._remaining = [cell.name for cell in plan.cells]

    def next_cells(self, cells: Mapping[str, CellStatus]) -> list[str]:
        names, self._remaining = self._remaining, []
        return names

    def worst_case(self, cells: Mapping[str, CellStatus]) -> list[Cell]:
        return [cell for cell in self._cells if cells[cell.name].state != "done"]


def open_chooser(plan: Plan, notify: Callable[[str], None]) -> Chooser:
    if plan.adaptive is None:
        return WholeGrid(plan)
    from engine.batch.adaptive import AdaptiveChooser  # imported here because numpy is slow to load

    with at_key(plan.name, "adaptive.calibration"):
        return AdaptiveChooser(plan.cells, plan.adaptive, notify)
