"""Carry out a run on a worker.

It writes no run file, and waits until the coordinator has written each event.
"""

# Much of Dask has no types.
# mypy: disallow-untyped-calls=False

import json
import secrets
import threading
from concurrent.futures import wait
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from distributed import Queue, Status, Worker, get_client, get_worker

from engine.batch.cluster.assets import Assignment, asset_cache
from engine.batch.cluster.wire import (
    HEARTBEAT_S,
    SILENCE_TIMEOUT_S,
    Answer,
    Report,
    answer_queue,
    in_background,
    versions,
)
from engine.controls import Controls
from engine.errors import EngineError, StoppedError
from engine.live.feed import Feed
from engine.runner import prepare_run
from engine.steering import Steering
from trajectories.core.codec import decode_event, encode_event
from trajectories.events import Event, Intervention


def run_assignment(inbox: str, attempt: str, assignment: Assignment) -> None:
    """Carry out one attempt. This is the function that Dask runs."""
    worker = get_worker()
    with closing(_Connection(worker, inbox, attempt)) as connection:
        try:
            # A rerun is dismissed here, and a run that has queued while the budget ran out is refused.
            connection.exchange(versions=versions())
            connection.before_request()
            in_background(connection.send_heartbeats)
            # Dask clears this folder if the worker is killed.
            with asset_cache(inbox) as cache, TemporaryDirectory(dir=worker.local_directory) as folder:
                spec, prepared = assignment.unpack(
                    Path(folder), lambda ref: cache.read(ref, connection.fetch)
                )
                loop = prepare_run(spec, connection, connection.controls, prepared=prepared)
                connection.steering = loop.steering
                loop.run()
        except Exception as error:
            failure = str(error) if isinstance(error, EngineError) else repr(error)
            connection.exchange(failure=failure.encode(errors="replace").decode())


class _Connection:
    """Connects a run to the coordinator.

    Once the connection is lost, the run stops and nothing more is sent.
    """

    def __init__(self, worker: Worker, inbox: str, attempt: str) -> None:
        self.steering: Steering | None = None
        self._worker = worker
        self._task = worker.state.tasks[worker.get_current_task()]
        self._empty_report = Report(attempt, secrets.token_hex(16), worker.address)
        self._reports = Queue(inbox, get_client())
        self._answers = Queue(answer_queue(inbox, self._empty_report.execution), get_client())
        self._lock = threading.Lock()
        self._lost = False
        self._interventions: SimpleQueue[bytes] = SimpleQueue()
        self._feed = feed = Feed()
        self._last_state = b""
        self.controls = Controls(
            on_output=feed.on_output,
            on_text=feed.on_text,
            on_phase=feed.on_phase,
            before_request=self.before_request,
            on_rate_limit=self._rate_limited,
        )

    def write(self, event: Event) -> None:
        self.exchange(event=encode_event(event))
        self._feed.on_event(event)

    def fetch(self, digest: str, start: int) -> bytes:
        if self.controls.stop.is_set():
            raise StoppedError
        return self.exchange(wants_chunk=(digest, start)).chunk

    def before_request(self) -> None:
        while (permission := self.exchange(wants_permission=True).permission) == "wait":
            if self.controls.stop.wait(HEARTBEAT_S):
                break
        if permission != "go" or self.controls.stop.is_set():
            raise StoppedError

    def _rate_limited(self, seconds: float) -> None:
        self.exchange(rate_limited=seconds)

    def send_heartbeats(self) -> None:
        """Send heartbeats and apply the viewers' interventions.

        They are applied in this thread because doing so records an event, and they may arrive in the answer
        to one.
        """
        while not self._lost:
            try:
                intervention = decode_event(self._interventions.get(timeout=HEARTBEAT_S))
            except Empty:
                self.exchange()
                continue
            # The run's file can be watched a moment before its loop exists.
            while self.steering is None and not self.controls.stop.wait(0.01):
                pass
            if self.steering is not None and isinstance(intervention, Intervention):
                self.steering.intervene(intervention)

    def exchange(self, **fields: Any) -> Answer:
        """Send a report with these fields, and return the coordinator's answer."""
        with self._lock:
            answer = Answer(dismissed=True)
            if not self._lost:
                with suppress(Exception):  # Dask has many ways to say that the scheduler is gone
                    answer = self._ask(
                        msgspec.structs.replace(self._empty_report, state=self._state(), **fields)
                    )
            self._lost |= answer.dismissed
            for intervention in answer.interventions:
                self._interventions.put(intervention)
        if answer.stop or answer.dismissed:
            self.controls.stop.set()
        return answer

    def _state(self) -> bytes:
        state = self._feed.now(pausing=self.steering is not None and self.steering.paused)
        before, self._last_state = self._last_state, json.dumps(msgspec.to_builtins(state)).encode()
        return b"" if self._last_state == before else self._last_state

    def _ask(self, report: Report) -> Answer:
        def round_trip() -> Answer:
            self._reports.put(msgspec.msgpack.encode(report))
            return msgspec.msgpack.decode(self._answers.get(timeout=SILENCE_TIMEOUT_S), type=Answer)

        answer = in_background(round_trip)
        for _ in range(round(SILENCE_TIMEOUT_S / HEARTBEAT_S)):
            # The scheduler cancels the tasks of a client that has gone, but cannot stop their threads.
            if self._task.state == "cancelled" or self._worker.status in (Status.closing, Status.closed):
                break
            if wait([answer], HEARTBEAT_S).done:
                return answer.result()
        return Answer(dismissed=True)

    def close(self) -> None:
        self._lost = True
        self.controls.stop.set()
        with self._lock:
            self._reports.close()
            self._answers.close()
