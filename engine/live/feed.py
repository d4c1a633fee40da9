"""Track the current state of a live run. Its size is bounded however much is streamed."""

import threading
import time

from msgspec.structs import replace

from engine.live.wire import LiveState
from trajectories.events import Event, Notice, Reply

_TEXT_CHARS = 16_000
_OUTPUT_BYTES = 8_000


class Feed:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._state = LiveState(since=time.time())
        self._output = b""

    def now(self, *, pausing: bool) -> LiveState:
        with self._lock:
            return replace(self._state, pausing=pausing, output=self._output.decode(errors="replace"))

    def on_phase(self, phase: str, detail: str) -> None:
        with self._lock:
            self._state = LiveState(phase, detail, time.time(), self._state.turn)
            self._output = b""

    def on_text(self, kind: str, chunk: str) -> None:
        with self._lock:
            if kind == "restart":
                self._state = replace(self._state, reasoning="", text="", command="")
            elif chunk:
                grown = (getattr(self._state, kind) + chunk)[-_TEXT_CHARS:]
                self._state = replace(self._state, retry="", **{kind: grown})

    def on_output(self, _call_id: str, chunk: bytes) -> None:
        with self._lock:
            self._output = (self._output + chunk[-_OUTPUT_BYTES:])[-_OUTPUT_BYTES:]

    def on_event(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, Reply):
                self._state = LiveState("starting", "", time.time(), event.turn)
            elif isinstance(event, Notice) and event.kind == "retry":
                self._state = replace(self._state, retry=event.text)
            self._state.turn = event.turn
