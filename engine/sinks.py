"""Define where a run's events are written."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol, Self

from engine.errors import EngineError
from trajectories.events import Event, Header
from trajectories.formats.writer import RunWriter
from trajectories.util.errors import LogError

RUNS_FOLDER = Path("runs")
# Not "run": a sample's bare name, such as run_017.jsonl, has to mean the same in every folder.
_PREFIX = "audit"
_NUMBERED = re.compile(rf"{_PREFIX}_([0-9]+)\.jsonl")


class Sink(Protocol):
    def write(self, event: Event) -> None: ...


class RunFile:
    """Writes events to a file that it creates at the first event, so a run that cannot start leaves nothing.

    Without a path it takes the next free number in `folder`.
    """

    def __init__(self, path: Path | None = None, folder: Path = RUNS_FOLDER) -> None:
        if path is not None and os.path.lexists(path):
            raise EngineError(f"{path} exists, and a run is never overwritten; choose another name")
        self._wanted = path
        self._folder = folder
        self._writer: RunWriter | None = None

    @property
    def path(self) -> Path:
        if self._writer is None:
            raise EngineError("the run has no file before its first event")
        return self._writer.path

    def write(self, event: Event) -> None:
        if self._writer is None:
            create = partial(RunWriter, owner_only=isinstance(event, Header) and event.private)
            self._writer = create(self._wanted) if self._wanted else _next_free(self._folder, create)
        self._writer.write(event)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer is not None:
            self._writer.close()


def _next_free(folder: Path, create: Callable[[Path], RunWriter]) -> RunWriter:
    taken = (_NUMBERED.fullmatch(path.name) for path in folder.glob("*.jsonl"))
    number = max((int(match[1]) for match in taken if match), default=0)
    while True:
        number += 1
        path = folder / f"{_PREFIX}_{number:03}.jsonl"
        try:
            return create(path)
        except LogError:
            # Creation is exclusive, so of two runs that want one name, one moves on.
            if not os.path.lexists(path):
                raise
