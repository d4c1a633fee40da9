import threading

import pytest

from tests.builders import run_events, write_run
from tests.tui.screens.driver import replaying
from trajectories.tagging.detectors import DETECTORS
from trajectories.tagging.tags import Tag


class SlowDetector:
    """Reads turns until it is told to stop, as one does on a gigabyte."""

    def __init__(self):
        self.started, self.may_end, self.ended = threading.Event(), threading.Event(), threading.Event()

    def __call__(self, story):
        self.started.set()
        try:
            while not self.may_end.wait(0.001):
                last = story.turns[-1]
            yield Tag(tag="error-loop", turn=last.number, evidence="found at last")
        finally:
            self.ended.set()


@pytest.fixture
def slow(monkeypatch):
    detector = SlowDetector()
    monkeypatch.setitem(DETECTORS, "error-loop", detector)
    yield detector
    detector.may_end.set()


@pytest.fixture
def long_run(tmp_path):
    return write_run(tmp_path / "long.jsonl", run_events(["ok"] * 5100))


async def test_keys_answer_while_a_long_run_is_read_and_its_last_turn_is_flagged(slow, long_run):
    async with replaying(long_run) as screen:
        while not slow.started.is_set():
            await screen.pilot.pause()
        await screen.press("right")
        await screen.app.screen.flags.action_step(1)  # the pilot's wait for quiet could outlast the message
        assert "still reading" in screen.text and "turn 2/" in screen.text
        slow.may_end.set()
        await screen.wait_for("error-loop")
        await screen.press("]")
        await screen.wait_for("found at last")


async def test_the_detectors_end_with_the_screen(slow, long_run):
    async with replaying(long_run) as screen:
        while not slow.started.is_set():
            await screen.pilot.pause()
    assert slow.ended.wait(60)
