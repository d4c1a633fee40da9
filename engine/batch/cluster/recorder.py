"""Check what a worker reports about one attempt, and write it to the run file on the coordinator."""

import threading
import time
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from queue import SimpleQueue

import msgspec
from msgspec.structs import replace

from engine.batch.cluster.wire import Answer, Report, in_background
from engine.endings import EndReason
from engine.errors import EngineError, StoppedError
from engine.live.host import Job, Listener
from engine.live.server import LiveServer
from engine.live.wire import LiveState
from engine.sinks import RunFile
from trajectories.core.codec import decode_event, encode_event, loads
from trajectories.events import End, Event, Header, Intervention, Reply

_PERMISSION_WAIT_S = 0.1  # the worker does any longer waiting, so that it still receives interventions


class Recorder:
    """Writes one attempt's run file from its worker's reports, and answers each report."""

    def __init__(self, job: Job, listener: Listener, stop: threading.Event, *, private: bool) -> None:
        self.end: End | None = None
        self._cell = job.spec.cell
        self._listener = listener
        self._stop = stop
        self._private = private
        self._stack = ExitStack()
        self._file = self._stack.enter_context(RunFile(Path(job.out) if job.out else None, Path(job.folder)))
        self._last: Event | None = None
        self._state = LiveState(since=time.time())
        self._interventions: SimpleQueue[Intervention] = SimpleQueue()
        self._permission: Future[None] | None = None
        self._refused = False
        self._requesting = False

    @property
    def _interrupted(self) -> bool:
        return self._refused or self._stop.is_set()

    def record(self, report: Report) -> Answer:
        """Record a report and return the answer to it. Raises if the run cannot go on."""
        if report.failure is not None:
            raise EngineError(f"on the worker {report.worker}: {report.failure[:2000]}")
        try:
            if report.state:
                self._update_state(msgspec.convert(loads(report.state), LiveState))
            if report.event:
                self._write(self._validate(decode_event(report.event)))
        except ValueError as error:
            raise EngineError(f"the worker {report.worker} sent a faulty event: {error}") from None
        if report.rate_limited is not None:
            self._listener.rate_limited(report.rate_limited)
        answer = Answer(stop=self._stop.is_set())
        if report.wants_permission:
            self._decide_permission(answer)
        answer.interventions = [
            encode_event(self._interventions.get()) for _ in range(self._interventions.qsize())
        ]
        return answer

    def _update_state(self, state: LiveState) -> None:
        before, self._state = self._state, state
        if (state.phase, state.detail) != (before.phase, before.detail):
            self._listener.phase(state.phase, state.detail)

    def _validate(self, event: Event | None) -> Event:
        """Validate an event from the worker against the run so far. Raises ValueError."""
        if event is None:
            raise ValueError("its type is unknown")
        if isinstance(event, Header) != (self._last is None):
            raise ValueError("a run has one header, and begins with it")
        if event.turn != (self._last.turn if self._last else 0) + isinstance(event, Reply):
            raise ValueError("it is out of turn")
        if isinstance(event, Header):
            if event.cell != self._cell:
                raise ValueError("it is another cell's")
            return replace(event, private=event.private or self._private)
        if isinstance(event, End):
            if event.reason not in list(EndReason):
                raise ValueError("it ends for an unknown reason")
            if event.reason == EndReason.INTERRUPTED and not self._interrupted:
                return replace(
                    event, reason=EndReason.HARNESS_ERROR.value, detail="its worker interrupted it"
                )
        return event

    def _write(self, event: Event) -> None:
        self._file.write(event)
        self._last = event
        self._listener.event(event)
        if isinstance(event, Header):
            try:
                server = LiveServer(self._file.path, lambda: self._state, self._interventions.put)
                self._stack.enter_context(closing(server))
            except (OSError, EngineError) as error:
                self._listener.progress(f"warning: this run cannot be steered: {error}")
            self._listener.started(self._file.path)
        elif isinstance(event, Reply):
            self._requesting = False
        elif isinstance(event, End):
            self.end = event

    def _decide_permission(self, answer: Answer) -> None:
        """Answer a worker's request for permission to call the model."""
        permission = self._permission = self._permission or in_background(self._listener.before_request)
        if wait([permission], _PERMISSION_WAIT_S).done:
            self._permission, answer.permission = None, "refused"
            with suppress(StoppedError):
                permission.result()
                answer.permission, self._requesting = "go", self._last is not None
            self._refused |= answer.permission == "refused"

    def abandon(self, why: str) -> End:
        """End the run file on behalf of a lost worker.

        If there is no file yet, raise as a run that cannot start does.
        """
        if self._last is None:
            raise StoppedError if self._interrupted else EngineError(why)
        reason = EndReason.INTERRUPTED if self._interrupted else EndReason.HARNESS_ERROR
        detail = why + "; a request was under way, and its cost is unknown" * self._requesting
        end = End(reason=reason.value, detail=detail, turn=self._last.turn, at=round(time.time(), 3))
        self._write(end)
        return end

    def close(self) -> None:
        self._stack.close()
