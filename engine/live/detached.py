"""Run a job in a process of its own, which outlives the terminal that started it."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from engine.batch.process import BatchJob, host_batch
from engine.controls import ignore
from engine.errors import EngineError, SpecError
from engine.live.host import Job, Listener, StopSignals, host
from engine.live.priority import lower_priority
from sps_reference.errors import SpsError
from trajectories.util.errors import LogError


def start_detached(job: Job | BatchJob, on_progress: Callable[[str], None]) -> Path:
    """Start the job, and return its run file or batch folder once it has begun.

    Raises what the job would have.
    """
    # -P keeps a folder named `engine` in the working folder from being imported.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    try:
        with process.stdin, process.stdout:
            process.stdin.write(json.dumps(msgspec.to_builtins(job)).encode())
            process.stdin.close()
            for kind, text in map(json.loads, process.stdout):
                if kind == "started":
                    return Path(text)
                if kind != "progress":
                    raise SpecError(text) if kind == "misuse" else EngineError(text)
                on_progress(text)
    except KeyboardInterrupt:
        process.terminate()
        raise
    raise EngineError(f"the run's process ended (code {process.wait()}) before it began; try --headless")


class _StartupReporter(Listener):
    """Reports the job's start to the process that launched it, through a pipe."""

    def __init__(self) -> None:
        # Keep the pipe to ourselves: whatever a library prints must not be taken for a message.
        self._pipe = os.dup(sys.stdout.fileno())
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(self, kind: str, text: str) -> None:
        with suppress(OSError):  # the launcher has attached, or has gone
            os.write(self._pipe, f"{json.dumps([kind, text])}\n".encode())

    def progress(self, text: str) -> None:
        self.send("progress", text)

    def started(self, path: Path) -> None:
        self.send("started", str(path))


def _main() -> None:
    reporter = _StartupReporter()
    lower_priority()
    try:
        with StopSignals() as signals:
            job = msgspec.convert(json.load(sys.stdin), Job | BatchJob)
            if isinstance(job, Job):
                host(job, reporter, signals.stop)
            else:
                host_batch(job, reporter, signals.stop, ignore)
    except (EngineError, LogError, SpsError, OSError) as error:
        reporter.send("misuse" if isinstance(error, SpecError) else "error", str(error))
    except MemoryError:
        reporter.send("error", "out of memory")


if __name__ == "__main__":
    _main()
