"""Which of a plan's cells are to be run."""

from collections.abc import Callable, Mapping
from typing import Protocol

from engine.batch.ledger import AdaptiveTest, CellStatus
from engine.batch.plan import Cell, Plan, at_key


class Chooser(Protocol):
    tests: list[AdaptiveTest]

    def more(self, cells: Mapping[str, CellStatus]) -> list[str]:
        """The cells that are needed, given the results so far, and that no earlier call has named."""

    def at_most(self, cells: Mapping[str, CellStatus]) -> list[Cell]:
        """After `more`: as many cells as may still have to run, and the dearest that could."""


class WholeGrid:
    def __init__(self, plan: Plan) -> None:
        self.tests: list[AdaptiveTest] = []
        self._cells = plan.cells
        self._unnamed = [cell.name for cell in plan.cells]

    def more(self, cells: Mapping[str, CellStatus]) -> list[str]:
        names, self._unnamed = self._unnamed, []
        return names

    def at_most(self, cells: Mapping[str, CellStatus]) -> list[Cell]:
        return [cell for cell in self._cells if cells[cell.name].state != "done"]


def open_chooser(plan: Plan, tell: Callable[[str], None]) -> Chooser:
    if plan.adaptive is None:
        return WholeGrid(plan)
    from engine.batch.adaptive import AdaptiveChooser  # with numpy

    with at_key(plan.name, "adaptive.calibration"):
        return AdaptiveChooser(plan.cells, plan.adaptive, tell)
