"""Waits for blocking work while still responding to a stop."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from engine.controls import Controls
from engine.errors import StoppedError
from engine.sandboxes.link import POLL_S

T = TypeVar("T")


def interruptibly(work: Callable[[Controls], T], controls: Controls) -> T:
    """Do `work` in a thread, and report its progress from this one. If abandoned, it is told to stop."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    inner = Controls(on_progress=lines.put)
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(inner))
        except BaseException as error:
            outcome.set_exception(error)
        lines.put(None)

    threading.Thread(target=run, daemon=True).start()
    try:
        while not controls.stop.is_set():
            with suppress(queue.Empty):
                if (line := lines.get(timeout=POLL_S)) is None:
                    return outcome.result()
                controls.on_progress(line)
        raise StoppedError
    finally:
        inner.stop.set()
