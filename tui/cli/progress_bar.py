"""A progress bar on stderr, for work that turns out to take a while."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_QUIET_SECONDS = 0.5


def with_progress(items: Sequence[T], label: str) -> Iterator[T]:
    started, done = time.monotonic(), 0
    while done < len(items) and (time.monotonic() < started + _QUIET_SECONDS or not sys.stderr.isatty()):
        yield items[done]
        done += 1
    if done == len(items):
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Lines that are printed to the same terminal meanwhile go above the bar.
    console, shared = Console(stderr=True, soft_wrap=True), sys.stdout.isatty()
    with Progress(*columns, console=console, transient=True, redirect_stdout=shared) as bar:
        task = bar.add_task(label, total=len(items), completed=done)
        for item in items[done:]:
            yield item
            bar.advance(task)


def reading(files: Sequence[T]) -> Iterator[T]:
    return with_progress(files, "reading")
