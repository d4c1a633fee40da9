"""Read a batch's attempts and status from its folder. The run files are the only record of what is done."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Struct

from engine.endings import EndReason
from trajectories import Summary
from trajectories.catalog.entries import Entry, list_files
from trajectories.formats.discovery import LogPath
from trajectories.util import formatting
from trajectories.util.atomic import atomic_write
from trajectories.util.walking import SUPERSEDED

STATUS_FILE = ".batch-status"
LOCK_FILE = ".batch-lock"
_ATTEMPT = re.compile(r"(.+?)(?:\.attempt-(\d{1,6}))?\.jsonl")
_NO_RESULT = (None, EndReason.INTERRUPTED, EndReason.HARNESS_ERROR)


class Attempt(Struct):
    """Describes one run file of a cell. A cell has several if it was retried."""

    number: int
    path: str
    summary: Summary | None  # None if the file cannot be read, as after a kill at its very start

    @property
    def is_result(self) -> bool:
        """Return whether the attempt counts.

        It does whatever the agent did, unless the harness or a signal ended it.
        """
        return self.summary is not None and self.summary.stop_reason not in _NO_RESULT

    @property
    def can_resume(self) -> bool:
        return self.summary is not None and self.summary.stop_reason in (None, EndReason.INTERRUPTED)

    @property
    def fingerprint(self) -> str | None:
        return self.summary.cell.partition("@")[2] if self.summary and self.summary.cell else None

    def is_superseded(self, fingerprint: str) -> bool:
        """Return whether the attempt has the cell's settings, but its request has been edited since."""
        recorded = self.fingerprint or fingerprint
        return recorded != fingerprint and recorded.partition(".")[0] == fingerprint.partition(".")[0]


def attempt_path(folder: Path, cell: str, number: int) -> Path:
    return folder / (f"{cell}.jsonl" if number == 1 else f"{cell}.attempt-{number}.jsonl")


def read_attempts(folder: Path, cells: Iterable[str]) -> dict[str, list[Attempt]]:
    """Return each cell's attempts, in order."""
    attempts: dict[str, list[Attempt]] = {cell: [] for cell in cells}
    names = (_ATTEMPT.fullmatch(path.name) for path in folder.glob("*.jsonl"))
    ours = {str(folder / name[0]): name for name in names if name and name[1] in attempts}
    for file, rows in list_files(map(LogPath, ours)):
        summary = next((row.summary for row in rows if isinstance(row, Entry)), None)
        attempts[ours[file.path][1]].append(Attempt(int(ours[file.path][2] or 1), file.path, summary))
    return {cell: sorted(found, key=lambda attempt: attempt.number) for cell, found in attempts.items()}


def archive_attempt(attempt: Attempt) -> None:
    path = Path(attempt.path)
    (folder := path.with_name(SUPERSEDED)).mkdir(exist_ok=True)
    free = (attempt_path(folder, path.stem.partition(".attempt-")[0], number) for number in count(1))
    path.rename(next(place for place in free if not place.exists()))


class CellStatus(Struct, omit_defaults=True):
    name: str
    row: str
    column: str
    repeat: int
    state: str = "waiting"  # or running, done, failed (for harness errors only)
    file: str | None = None  # the latest attempt's file, in the batch's folder
    attempts: int = 0
    harness_errors: int = 0
    turn: int = 0
    context: int | None = None
    cost_usd: float | None = None  # summed over all attempts
    score: float | None = None
    stop_reason: str | None = None
    detail: str = ""
    group: str | None = None  # a request's condition, by which the grid groups its columns
    queued: bool = False  # running, but no worker of the cluster has taken it yet


class AdaptiveTest(Struct, kw_only=True):
    """Holds the progress and the estimate of one model's adaptive test."""

    model: str
    condition: str
    repeat: int
    benchmark: str
    scripted: bool
    scripted_calibration: bool
    length: int  # the most items that it can take
    precision: float | None
    cells: list[str] = []  # in the order picked; the last may have no result yet
    items: list[str] = []  # those with a result
    answers: list[float | None] = []
    stopped: str | None = None  # length, precision or no items left
    ability: float | None = None
    standard_error: float | None = None
    full_score: float | None = None

    @property
    def unpicked(self) -> int:
        return 0 if self.stopped else self.length - len(self.cells)

    @property
    def ability_text(self) -> str:
        return (
            formatting.UNKNOWN if self.ability is None else f"{self.ability:+.2f} ± {self.standard_error:.2f}"
        )


class Status(Struct):
    """Describes a batch's progress to viewers. The batch never reads it back, so it can be deleted."""

    name: str
    started: float  # Unix time
    cells: list[CellStatus]  # for adaptive tests, only the cells picked so far
    concurrency: int
    max_turns: int
    budget_usd: float | None = None
    spent_usd: float | None = None
    estimated: bool = False  # whether `spent_usd` is an estimate
    seconds_left: float | None = None
    backing_off: dict[str, float] = {}  # the time until which each provider is rate-limited
    ended: str | None = None  # finished, interrupted, budget or failed
    message: str = ""
    adaptive: list[AdaptiveTest] = []

    @property
    def unpicked(self) -> int:
        """Return the most cells that adaptive tests may yet add."""
        return sum(test.unpicked for test in self.adaptive)

    @property
    def total(self) -> int:
        return len(self.cells) + self.unpicked

    @property
    def may_end_sooner(self) -> bool:
        """Return whether `total` is only an upper bound."""
        return any(test.precision and test.unpicked for test in self.adaptive)

    def count(self, state: str) -> int:
        return sum(cell.state == state for cell in self.cells)


def write_status(folder: Path, status: Status) -> None:
    # Not synced: it is written several times a second, and the runs' files say all that it does.
    with suppress(OSError, UnicodeError), atomic_write(folder / STATUS_FILE, durable=False) as file:
        file.write(msgspec.json.encode(status))


def read_status(folder: Path) -> Status | None:
    try:
        return msgspec.json.decode((folder / STATUS_FILE).read_bytes(), type=Status)
    except (OSError, ValueError):
        return None
