"""Run a plan's missing cells, a limited number at a time."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from queue import Empty, SimpleQueue

from engine.batch.choosing import Chooser
from engine.batch.ledger import (
    Attempt,
    CellStatus,
    Status,
    read_attempts,
    set_aside,
    write_status,
)
from engine.batch.plan import Cell, Plan
from engine.batch.shared import Shared
from engine.batch.slot import Execute, Slot
from engine.errors import EngineError
from trajectories.events import Usage
from trajectories.util.walking import SUPERSEDED

_STATUS_SECONDS = 0.25
_FAILURES_IN_A_ROW = 5  # after a provider fails this many cells, the rest of its cells are left for later


class Coordinator:
    """Schedules the cells of a batch and publishes its status. The caller holds the folder's lock."""

    def __init__(
        self, plan: Plan, chooser: Chooser, execute: Execute, stop: threading.Event, *, resumes: bool = True
    ) -> None:
        self._plan = plan
        self._chooser = chooser
        self._stop = stop
        self._folder = Path(plan.folder)
        attempts = read_attempts(self._folder, (cell.name for cell in plan.cells))
        for cell in plan.cells:
            _check_same_experiment(cell, attempts[cell.name])
        self._shared = Shared(plan.budget_usd, stop)
        self.superseded = self._set_edited_aside(attempts)
        self._slots = {
            cell.name: Slot(
                cell, self._folder, attempts[cell.name], self._shared, execute, plan.retries, resumes
            )
            for cell in plan.cells
        }
        self._cells = {name: slot.status for name, slot in self._slots.items()}
        self.status = Status(
            plan.name, time.time(), [], plan.concurrency, plan.cells[0].spec.max_turns, plan.budget_usd
        )
        self.status.adaptive = chooser.tests
        self._waiting = self._choose()
        self._durations: list[float] = []
        self._failures: Counter[str] = Counter()
        self._cannot_record = False

    def _set_edited_aside(self, attempts: dict[str, list[Attempt]]) -> int:
        """Move aside the runs whose requests have since been edited, and count them.

        Their cost still counts as spent.
        """
        moved = 0
        for cell in self._plan.cells:
            for attempt in [old for old in attempts[cell.name] if old.is_superseded(cell.fingerprint)]:
                set_aside(attempt)
                attempts[cell.name].remove(attempt)
                moved += 1
        for found in read_attempts(self._folder / SUPERSEDED, attempts).values():
            for summary in (attempt.summary for attempt in found if attempt.summary):
                self._shared.spend(
                    Usage(cost_usd=summary.cost_usd, estimated=summary.estimated), earlier=True
                )
        return moved

    def _choose(self) -> list[Slot]:
        """Add the newly needed cells to the status, and return those that have no result."""
        chosen = [self._slots[name] for name in self._chooser.more(self._cells)]
        self.status.cells += [slot.status for slot in chosen]
        return [slot for slot in chosen if slot.status.state == "waiting"]

    def run(self, on_status: Callable[[Status], None]) -> Status:
        waiting = self._waiting
        running: dict[Slot, float] = {}
        finished: SimpleQueue[Slot] = SimpleQueue()
        published = 0.0
        while True:
            while (slot := self._next(waiting, running)) is not None:
                waiting.remove(slot)
                running[slot], slot.status.state = time.monotonic(), "running"
                threading.Thread(target=slot.run, args=[finished.put], daemon=True).start()
            if not running:
                break
            if self._stop.is_set():
                for slot in running:
                    slot.stop()
            if time.monotonic() > published + _STATUS_SECONDS:
                published = time.monotonic()
                self._publish(len(waiting), running, on_status)
            try:
                slot = finished.get(timeout=_STATUS_SECONDS / 2)
            except Empty:
                continue
            self._note(slot.status, slot.cell.provider, time.monotonic() - running.pop(slot))
            waiting += self._choose()
            self._cannot_record |= slot.cannot_record
        self.status.ended = self._ending()
        self._publish(0, {}, on_status)
        return self.status

    def _next(self, waiting: list[Slot], running: dict[Slot, float]) -> Slot | None:
        plan = self._plan
        halted = self._stop.is_set() or self._shared.over_budget or self._cannot_record
        if halted or len(running) >= plan.concurrency:
            return None
        busy = Counter(slot.cell.provider for slot in running)

        def has_room(provider: str) -> bool:
            limit = plan.per_provider.get(provider, plan.concurrency)
            return busy[provider] < limit and self._failures[provider] < _FAILURES_IN_A_ROW

        return next((slot for slot in waiting if has_room(slot.cell.provider)), None)

    def _note(self, cell: CellStatus, provider: str, seconds: float) -> None:
        if cell.state == "done":
            self._durations.append(seconds)
            self._failures[provider] = 0
        elif cell.state == "failed":
            self._failures[provider] += 1
            self.status.message = f"{cell.name}: {cell.detail}"

    def _ending(self) -> str:
        if self.status.count("done") == self.status.total:
            return "finished"
        return "interrupted" if self._stop.is_set() else "budget" if self._shared.over_budget else "failed"

    def _publish(self, waiting: int, running: dict[Slot, float], on_status: Callable[[Status], None]) -> None:
        status, shared = self.status, self._shared
        status.spent_usd, status.estimated = shared.spent_usd, shared.estimated
        status.backing_off = shared.backing_off()
        status.seconds_left = None
        if self._durations and running:
            usual, now = sum(self._durations) / len(self._durations), time.monotonic()
            rests = [max(0, usual - (now - started)) for started in running.values()]
            going = [test for test in status.adaptive if self._cells[test.cells[-1]].state != "failed"]
            to_come = [test.unpicked * usual for test in going]  # each test's, one after another
            in_all = sum(rests) + waiting * usual + sum(to_come)
            status.seconds_left = max(*rests, *to_come, in_all / len(running))
        write_status(self._folder, status)
        on_status(status)


def _check_same_experiment(cell: Cell, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        if attempt.fingerprint not in (None, cell.fingerprint) and not attempt.is_superseded(
            cell.fingerprint
        ):
            raise EngineError(
                f"{attempt.path} was run with other settings; to change a plan, give it a new --out"
            )
