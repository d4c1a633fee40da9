"""Run a job in this process, so that viewers can attach to it and signals stop it cleanly."""

import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from msgspec import Struct

from engine.controls import Controls, ignore
from engine.errors import EngineError
from engine.fork import Origin, read_recorded_run
from engine.live.feed import Feed
from engine.live.server import LiveServer
from engine.runner import prepare_run
from engine.sinks import RUNS_FOLDER, RunFile
from engine.spec import RunSpec
from trajectories.events import End, Event
from trajectories.formats.writer import RunWriter


class Job(Struct, frozen=True, tag=True):
    spec: RunSpec
    out: str | None = None  # by default, the next free name in `folder`
    folder: str = str(RUNS_FOLDER)
    origin: Origin | None = None


class Listener:
    """Receives a job's progress. Override the methods that you need."""

    def progress(self, text: str) -> None: ...

    def queued(self, waits: bool) -> None:
        """Called when the job starts or stops waiting for a worker."""

    def started(self, path: Path) -> None:
        """Called when the run file holds the run's opening, and viewers can attach."""

    def event(self, event: Event) -> None: ...

    def phase(self, phase: str, detail: str) -> None: ...

    def before_request(self) -> None:
        """Called before each request to the model. It may block, or raise StoppedError."""

    def rate_limited(self, seconds: float) -> None: ...


class _Tee:
    def __init__(self, *writes: Callable[[Event], None]) -> None:
        self._writes = writes

    def write(self, event: Event) -> None:
        for write in self._writes:
            write(event)


def host(job: Job, listener: Listener, stop: threading.Event) -> End:
    """Run a job to its end in this thread, serving its live state to viewers."""
    feed = Feed()

    def on_phase(phase: str, detail: str) -> None:
        feed.on_phase(phase, detail)
        listener.phase(phase, detail)

    controls = Controls(
        stop,
        listener.progress,
        feed.on_output,
        feed.on_text,
        ignore,
        on_phase,
        listener.before_request,
        listener.rate_limited,
    )
    with _run_file(job) as file, ExitStack() as stack:
        # Read only now, under the lock, because a run that resumes must not still be growing.
        recorded_run = read_recorded_run(job.origin) if job.origin else None
        loop = prepare_run(job.spec, _Tee(file.write, feed.on_event, listener.event), controls, recorded_run)
        steering = loop.steering
        try:
            server = LiveServer(file.path, lambda: feed.now(pausing=steering.paused), steering.intervene)
            stack.enter_context(closing(server))
        except (OSError, EngineError) as error:
            listener.progress(f"warning: this run cannot be steered: {error}")
            if job.spec.approve:
                stop.set()  # without the socket, nobody could approve a command
        listener.started(file.path)
        return loop.run()


def _run_file(job: Job) -> RunFile | RunWriter:
    if job.origin and job.origin.turn is None:
        return RunWriter(Path(job.origin.path), resume=True)
    return RunFile(Path(job.out) if job.out else None, Path(job.folder))


class StopSignals:
    """Turns Ctrl-C and SIGTERM into a request to stop, grade and clean up.

    Closing the terminal has no effect.
    """

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.received: int = signal.SIGINT

    def __enter__(self) -> Self:
        self._previous = {
            number: signal.signal(number, self._handle) for number in (signal.SIGINT, signal.SIGTERM)
        }
        self._previous[signal.SIGHUP] = signal.signal(signal.SIGHUP, ignore)  # children would inherit SIG_IGN
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _handle(self, number: int, _: object) -> None:
        if not self.stop.is_set():
            self.received = number
            self.stop.set()
