"""Progress that arrives as lines of text. Those that end in a count, such as (3/7), move a bar."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from trajectories.util.text import one_line
from tui.cli import output

if TYPE_CHECKING:
    from rich.progress import Progress

_COUNTED = re.compile(r"(.*) \((\d+)/(\d+)\)")


@contextmanager
def stage_bar() -> Iterator[Callable[[str], None]]:
    """Other lines, warnings among them, are always printed. Without a terminal there is no bar."""
    bar: Progress | None = None

    def tell(line: str) -> None:
        nonlocal bar
        if not (counted := _COUNTED.fullmatch(line)):
            output.note(line)
        if not sys.stderr.isatty() or line.startswith("warning:"):
            return
        # Loading and training come before the first count, and may take the longest.
        bar = bar or stack.enter_context(_new_bar())
        if counted:
            doing, number, total = one_line(counted[1], 44), int(counted[2]), int(counted[3])
            bar.update(bar.task_ids[0], description=doing, completed=number - 1, total=total, refresh=True)

    with ExitStack() as stack:
        yield tell


def _new_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(20),
        progress.TaskProgressColumn("{task.completed}/{task.total}"),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("Preparing the model and its tables", total=None)
    return bar
