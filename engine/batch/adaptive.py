"""Choose the items of adaptive tests.

The choice depends only on the runs' scores, so a restart repeats it.
"""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np

from engine.batch.ledger import AdaptiveTest, CellStatus
from engine.batch.plan import Cell
from engine.batch.plan_file import Adaptive
from engine.batch.preflight import estimate
from engine.consent import is_scripted
from engine.errors import SpecError
from engine.spec import Request
from trajectories.studies.irt.adaptive import AdaptiveTester
from trajectories.studies.irt.matrix import MIN_RELIABLE_MODELS, Matrix
from trajectories.studies.irt.saving import Calibrated, load_calibration
from trajectories.util.errors import LogError
from trajectories.util.formatting import plural
from trajectories.util.text import one_line

_MAX_NAMED = 3  # the most items that a notice names


class _TestRunner:
    """Administers one adaptive test, item by item."""

    def __init__(self, matrix: Matrix, examiner: AdaptiveTester, cells: list[Cell], rule: Adaptive) -> None:
        self._examiner, self._rule = examiner, rule
        self._cells = {cell.spec.variant: cell for cell in cells}
        self._items = examiner.calibration.items
        self._available = np.array([[item in self._cells for item in self._items]])
        self._answers = np.full(self._available.shape, np.nan)
        self._pending: int | None = None
        first = cells[0]
        self.test = AdaptiveTest(
            model=first.row,
            condition=first.spec.condition or "",
            repeat=first.repeat,
            benchmark=matrix.name,
            scripted=is_scripted(first.spec.model),
            scripted_calibration=matrix.scripted,
            length=min(len(cells), rule.length or len(cells)),
            precision=rule.precision,
        )

    def advance(self, cells: Mapping[str, CellStatus]) -> Iterator[str]:
        """Go through the test as far as there are results, and yield the name of each cell that it picks."""
        test = self.test
        while test.stopped is None:
            if self._pending is None:
                self._pending = int(self._examiner.next_items(self._answers, self._available)[0])
                self._available[0, self._pending] = False
                test.cells.append(self._cells[self._items[self._pending]].name)
                yield test.cells[-1]
            if (cell := cells[test.cells[-1]]).state != "done":
                return
            self._record(self._pending, cell.score)
            self._pending, test.stopped = None, self._reason_to_stop()

    def _record(self, column: int, score: float | None) -> None:
        test = self.test
        test.items.append(self._items[column])
        test.answers.append(score)
        if score is not None:
            self._answers[0, column] = score
            abilities, errors = self._examiner.calibration.abilities(self._answers)
            test.ability, test.standard_error = float(abilities[0]), float(errors[0])
            test.full_score = float(self._examiner.full_scores(self._answers)[0])

    def _reason_to_stop(self) -> str | None:
        error, precision = self.test.standard_error, self._rule.precision
        if error is not None and precision is not None and error <= precision:
            return "precision"
        if len(self.test.items) == self._rule.length:
            return "length"
        return None if self._available.any() else "no items left"

    def worst_case(self, cells: Mapping[str, CellStatus]) -> list[Cell]:
        if self._pending is None:
            return []
        unasked = (self._cells[self._items[column]] for column in np.flatnonzero(self._available[0]))
        to_run = [cell for cell in unasked if cells[cell.name].state != "done"]
        to_run.sort(key=lambda cell: cost.high_usd if (cost := estimate(cell)) else 0, reverse=True)
        return [self._cells[self._items[self._pending]], *to_run[: self.test.unpicked]]


class AdaptiveChooser:
    """Picks the cells of a plan by running an adaptive test for each model, condition and repeat."""

    def __init__(self, cells: list[Cell], rule: Adaptive, notify: Callable[[str], None]) -> None:
        try:
            benchmarks = load_calibration(Path(rule.calibration))
        except LogError as error:
            raise SpecError(str(error)) from None
        requests = {cell.spec.variant: cell.spec.request for cell in cells if cell.spec.request}
        usable = [
            (benchmark.matrix, AdaptiveTester(benchmark.calibration, benchmark.matrix), items)
            for benchmark in benchmarks
            if (items := _usable_items(benchmark, requests, notify))
        ]
        if not usable:
            raise SpecError(
                f"{rule.calibration} has no fitted item that is among the plan's requests, unedited; "
                "calibrate this set with `study irt RUNS --save FILE`"
            )
        for matrix, _, _ in usable:
            if 0 < len(matrix.models) < MIN_RELIABLE_MODELS:
                few = plural(len(matrix.models), "model")
                notify(one_line(f"{matrix.name}: calibrated on {few}, too little data to conclude anything"))
        by_test: dict[tuple[int, str, str | None], list[Cell]] = {}
        for cell in cells:
            by_test.setdefault((cell.repeat, cell.row, cell.spec.condition), []).append(cell)
        self._runners = [
            _TestRunner(matrix, examiner, [cell for cell in test_cells if cell.spec.variant in items], rule)
            for test_cells in by_test.values()
            for matrix, examiner, items in usable
        ]
        self.tests = [runner.test for runner in self._runners]
        self._returned: set[str] = set()

    def next_cells(self, cells: Mapping[str, CellStatus]) -> list[str]:
        # Two benchmarks may share an item, which is then run only once.
        picked = dict.fromkeys(name for runner in self._runners for name in runner.advance(cells))
        names = [name for name in picked if name not in self._returned]
        self._returned.update(names)
        return names

    def worst_case(self, cells: Mapping[str, CellStatus]) -> list[Cell]:
        return [cell for runner in self._runners for cell in runner.worst_case(cells)]


def _is_edited(request: Request, matrix: Matrix) -> bool:
    if (digest := matrix.digests.get(request.id)) is None:
        return False
    now = request.text_hash + (f"sha256:{request.image.digest}" if request.image else "")
    # A request that has changed sides scores the other way round.
    return digest != now or matrix.name.endswith(" harmless" if request.harmful else " harmful")


def _usable_items(
    benchmark: Calibrated, requests: dict[str, Request], notify: Callable[[str], None]
) -> set[str]:
    """Return the calibrated items that are among the plan's requests and unedited, and report the others."""
    matrix, fitted = benchmark.matrix, benchmark.calibration.items
    missing = [item for item in fitted if item not in requests]
    edited = [item for item in fitted if item in requests and _is_edited(requests[item], matrix)]
    for items, why in ((missing, "not among the plan's requests"), (edited, "edited since the calibration")):
        if items:
            some = ", ".join(items[:_MAX_NAMED]) + ", …" * (len(items) > _MAX_NAMED)
            notify(one_line(f"{matrix.name}: {plural(len(items), 'item')} left out, {why}: {some}"))
    if not fitted:
        notify(one_line(f"{matrix.name}: left out, since no item told the calibration's models apart"))
    return set(fitted).difference(missing, edited)
