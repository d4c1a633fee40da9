"""Ends the building process with its caller, so that a killed audit leaves no tables behind."""

import os
import shutil
import signal
import threading
from pathlib import Path


def end_with_caller(folder: Path) -> None:
    """Delete `folder` and exit once standard input closes, or a signal asks this process to end."""
    line = os.dup(0)
    # A model that reads standard input must not wait on the caller.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def abandon(*_: object) -> None:
        for _attempt in range(3):  # the main thread may be adding a file
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    def watch() -> None:
        os.read(line, 1)
        abandon()

    threading.Thread(target=watch, daemon=True).start()
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, abandon)
    # A worker that the model forks is ended by these signals too, and the folder is not its to delete.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
