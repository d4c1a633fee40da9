"""Connect a viewer to a live run's socket."""

import json
import socket
from pathlib import Path

import msgspec

from engine.errors import EngineError
from engine.live.wire import LiveState, socket_path
from trajectories.core.codec import encode_event
from trajectories.events import Intervention


class LiveClient:
    """Talks to a live run. It never blocks for long, and connects by itself whenever the run is listening."""

    def __init__(self, run_file: Path) -> None:
        self._run_file = run_file
        self._socket: socket.socket | None = None
        self._received = b""
        self._state: LiveState | None = None

    def now(self) -> LiveState | None:
        """Return the run's current state.

        It is None if the run has ended, is another user's or is on another machine.
        """
        try:
            connection = self._connect()
            connection.setblocking(False)
            while data := connection.recv(2**18):
                self._received += data
            self.close()
        except BlockingIOError:
            *lines, self._received = self._received.split(b"\n")
            if latest := next(filter(None, reversed(lines)), None):
                self._state = msgspec.convert(json.loads(latest), LiveState)
        except (OSError, EngineError):
            self.close()
        return self._state

    def send(self, kind: str, text: str = "", call_id: str | None = None) -> None:
        try:
            connection = self._connect()
            connection.settimeout(2)
            connection.sendall(encode_event(Intervention(kind=kind, text=text, call_id=call_id)))
        except OSError:
            self.close()
            raise EngineError(
                "the run does not answer: it has ended, or is not yours on this machine"
            ) from None

    def _connect(self) -> socket.socket:
        if self._socket is None:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.settimeout(0.2)
            self._socket.connect(str(socket_path(self._run_file)))
        return self._socket

    def close(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self._received, self._state = None, b"", None
