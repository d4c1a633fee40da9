"""Work over many files in a thread, whose results a screen collects when it likes."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

from trajectories import Problem
from trajectories.catalog.counting import name_missing_models
from trajectories.catalog.entries import Entry, find_logs, list_files
from trajectories.catalog.tags import detected
from trajectories.formats.discovery import is_own_file
from trajectories.util.cache import Stamp, stamp
from trajectories.util.errors import LogError

T = TypeVar("T")

_RESCAN_SECONDS = 0.5


class Background(Generic[T]):
    """A thread, because one file can take seconds. It never touches a widget."""

    def __init__(self, work: Callable[["Background[T]"], Iterator[T]]) -> None:
        self.done = 0
        self.failed = 0
        self.total: int | None = None
        self.busy = True
        self.doing = "reading"
        self.stopped = threading.Event()
        self._results: deque[T] = deque()
        self._failure: Exception | None = None
        # The screen waits this long for the interpreter, several times a frame.
        sys.setswitchinterval(0.0005)
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def _run(self, work: Callable[["Background[T]"], Iterator[T]]) -> None:
        try:
            for result in work(self):
                if self.stopped.is_set():
                    break
                self._results.append(result)
        except Exception as error:
            self._failure = error
        self.busy = False

    def collect(self) -> list[T]:
        """Takes the results so far. Raises what the work raised, once all before that is taken."""
        if self._failure is not None and not self._results:
            raise self._failure
        return [self._results.popleft() for _ in range(len(self._results))]


FileRows = tuple[str, list[Entry | Problem]]


class Listed(NamedTuple):
    """Every file has been read, so each label can find its run."""

    others: int  # files that hold no run


Scanned = FileRows | Listed | Entry


def scan(paths: tuple[str, ...], watch: bool, job: Background[Scanned]) -> Iterator[Scanned]:
    """Each file's rows, and then each entry again once the detectors have seen it.

    When watching, a file comes again whenever it changes, and without rows once it is gone.
    """
    seen: dict[str, Stamp] = {}
    others: set[str] = set()
    while True:
        started = time.monotonic()
        try:
            files = find_logs(paths)
        except LogError:  # a watched folder was removed
            files = []
        before, seen = seen, {file.path: stamp(file.path) for file in files} if watch else {}
        others -= (gone := before.keys() - seen.keys())
        yield from ((path, []) for path in gone)
        files = [file for file in files if not watch or before.get(file.path) != seen[file.path]]
        entries: list[Entry] = []
        job.doing, job.done, job.total = "reading", 0, len(files)
        for file, rows in list_files(files):
            job.done += 1
            entries += [row for row in rows if isinstance(row, Entry)]
            (others.discard if rows or file.run_id or is_own_file(file.path) else others.add)(file.path)
            yield file.path, rows
        if files or gone:
            name_missing_models(entries)
            yield Listed(len(others))
        job.doing, job.done, job.total = "tagging", 0, len(entries)
        for entry in detected(entries):
            job.done += 1
            yield entry
        job.busy = False
        if not watch or job.stopped.wait(_RESCAN_SECONDS + min(5, 3 * (time.monotonic() - started))):
            return
