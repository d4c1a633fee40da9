"""Serve a live run's state to viewers, and receive their interventions."""

import json
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from engine.live.wire import LiveState, socket_path
from trajectories.core.codec import decode_event
from trajectories.events import Intervention
from trajectories.util.errors import LogError

_FRAME_S = 0.05
_MAX_INTERVENTION_BYTES = 2**20


class LiveServer:
    """Listens on the run's socket. Each viewer has its own threads, so one that hangs delays nobody else."""

    def __init__(
        self, run_file: Path, now: Callable[[], LiveState], intervene: Callable[[Intervention], None]
    ) -> None:
        self._now = now
        self._intervene = intervene
        self._closed = threading.Event()
        self._path = socket_path(run_file)
        # A killed run may have left its socket. Whoever holds the run file's lock owns this name.
        self._path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self._path))
        self._path.chmod(0o600)
        self._listener.listen()
        _in_background(self._accept)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                viewer, _ = self._listener.accept()
                # Duplicate the socket first, because `_send_states` closes it at once if the viewer has gone.
                _in_background(self._receive_interventions, viewer.dup())
                _in_background(self._send_states, viewer)

    def _send_states(self, viewer: socket.socket) -> None:
        last_sent = None
        with viewer, suppress(OSError):
            while not self._closed.is_set():
                state = self._now()
                # Sending an empty line detects a viewer that has gone.
                line = json.dumps(msgspec.to_builtins(state)) if state != last_sent else ""
                viewer.sendall(f"{line}\n".encode())
                last_sent = state
                self._closed.wait(_FRAME_S)
            viewer.shutdown(socket.SHUT_RDWR)

    def _receive_interventions(self, viewer: socket.socket) -> None:
        with viewer, viewer.makefile("rb") as orders, suppress(OSError, ValueError, LogError):
            while line := orders.readline(_MAX_INTERVENTION_BYTES):
                if isinstance(intervention := decode_event(line), Intervention):
                    self._intervene(intervention)

    def close(self) -> None:
        self._closed.set()
        self._path.unlink(missing_ok=True)
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # wakes the accepting thread
        self._listener.close()


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
