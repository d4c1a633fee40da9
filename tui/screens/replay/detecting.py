"""Running the detectors beside a screen, in a thread that gives way to keys and ends with the screen."""

import asyncio
import sys
import threading
import time
from collections.abc import Callable

from trajectories import Run
from trajectories.analysis.story import story_of
from trajectories.analysis.turns import turns_of
from trajectories.catalog.tags import with_subagents
from trajectories.formats.shared.translation import all_subagents
from trajectories.tagging.detect import detect
from trajectories.tagging.tags import Detection

_QUIET_SECONDS = 0.06  # after a key, so that its frame is drawn at full speed
_STEP_SECONDS = 0.005  # of work between two such pauses, so that it also gets on while a run plays


class _Unwanted(BaseException):
    """No Exception, which `detect` would note as one detector's fault and go on."""


async def detect_in_thread(run: Run, moved_at: Callable[[], float]) -> Detection:
    """Runs the detectors on the turns indexed so far. Cancelling it ends the thread at the next turn."""
    unwanted = threading.Event()
    paused_at = time.monotonic()

    def give_way() -> None:
        nonlocal paused_at
        now = time.monotonic()
        if now > paused_at + _STEP_SECONDS:
            unwanted.wait(max(0, moved_at() + _QUIET_SECONDS - now))
            paused_at = time.monotonic()
        if unwanted.is_set():
            raise _Unwanted

    def work() -> Detection:
        return with_subagents(detect(story), subagents)

    story, subagents = story_of(run, turns_of(run, give_way)), [it.run for it in all_subagents(run)]
    # The screen waits this long for the interpreter, several times a frame.
    sys.setswitchinterval(0.0005)
    try:
        return await asyncio.to_thread(work)
    finally:
        unwanted.set()
