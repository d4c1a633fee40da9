"""Lower a detached run's CPU priority, so that its commands do not slow the screen that shows it."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_NICENESS = 5
_POLL_S = 1
_BETWEEN_CHANGES_S = 0.11  # Linux refuses a user more than ten a second


def lower_priority() -> None:
    """Lower the priority of this process and its descendants.

    Call it only in a process that leads its own session, or the user's terminal would be slowed too.
    """
    os.nice(_NICENESS)
    # Linux may share the CPU equally among sessions ("autogroup" in sched(7)), whatever their processes'
    # niceness. A sandbox and each of its commands start a session, so each must be lowered as it appears.
    if Path("/proc/self/autogroup").exists() and os.getsid(0) == os.getpid():
        threading.Thread(target=_lower_sessions, daemon=True).start()


def _lower_sessions() -> None:
    while True:
        for process in _process_tree(str(os.getpid())):
            group = process / "autogroup"
            with suppress(OSError):  # the process has ended, or is protected
                if group.read_text().endswith(" nice 0\n"):
                    group.write_text(str(_NICENESS))
                    time.sleep(_BETWEEN_CHANGES_S)
        time.sleep(_POLL_S)


def _process_tree(pid: str) -> Iterator[Path]:
    """Yield the folders in /proc of a process and its descendants."""
    waiting = [pid]
    while waiting:
        process = Path("/proc", waiting.pop())
        yield process
        with suppress(OSError):
            for thread in (process / "task").iterdir():
                waiting += (thread / "children").read_text().split()
