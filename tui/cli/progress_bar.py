"""The progress bar on stderr, which every command shares."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self, TypeVar

from sps_reference.stages import Stage
from trajectories.util.text import one_line
from tui.cli import output

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

_QUIET_SECONDS = 0.5


class ProgressBar:
    """A bar that appears at its first update and is erased on exit. Without a terminal it draws nothing."""

    def __init__(self, *, time_left: bool = False) -> None:
        self._time_left = time_left  # shown in place of the time elapsed
        self._bar: Progress | None = None

    @property
    def is_shown(self) -> bool:
        return self._bar is not None

    def update(self, label: str, done: int = 0, total: int | None = None) -> None:
        if self._bar is not None:
            task = self._bar.tasks[0]
            is_new = label != task.description
            self._bar.update(task.id, description=label, completed=done, total=total, refresh=is_new)
        elif sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.BarColumn(20),
                progress.TaskProgressColumn("{task.completed}/{task.total}"),
                progress.TimeRemainingColumn() if self._time_left else progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=Console(stderr=True, soft_wrap=True),
                transient=True,
                redirect_stdout=sys.stdout.isatty(),  # lines for the same terminal go above the bar
            )
            self._bar.add_task(label, completed=done, total=total)
            self._bar.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()


def with_progress(items: Sequence[T], label: str) -> Iterator[T]:
    """Yield the items, and show a bar if working through them turns out to take a while."""
    show_from = time.monotonic() + _QUIET_SECONDS
    with ProgressBar(time_left=True) as bar:
        for done, item in enumerate(items):
            if time.monotonic() >= show_from:
                bar.update(label, done, len(items))
            yield item


def reading(files: Sequence[T]) -> Iterator[T]:
    return with_progress(files, "reading")


@contextmanager
def audit_progress() -> Iterator[Callable[[str], None]]:
    """Yield a `progress` callback for an audit. Stages move the bar, and other messages are printed."""
    with ProgressBar() as bar:

        def report(message: str) -> None:
            if isinstance(message, Stage):
                bar.update(one_line(message.name, 44), message.number - 1, message.total)
                return
            output.note(message)
            # Loading and training come before the first stage, and may take the longest.
            if not bar.is_shown and not message.startswith("warning:"):
                bar.update("Preparing the model and its tables")

        yield report
