import json
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from engine import EngineError
from engine.live.client import LiveClient
from trajectories import open_run
from trajectories.util.folders import data_folder

PROGRAM = [sys.executable, "-m", "tui"]


@pytest.fixture(autouse=True)
def stop_detached_runs(tmp_path, own_folders):
    data = data_folder()
    yield
    for path in (*tmp_path.rglob("*.jsonl"), *data.rglob("*.jsonl")):
        with suppress(EngineError), closing(LiveClient(path)) as client:
            client.send("stop")


@pytest.fixture
def script(tmp_path):
    """A script with a turn for each item, which is a command or a list of them; returns its model name."""

    def write(*turns, name="agent.json"):
        items = [{"text": "On it.", "commands": [t] if isinstance(t, str) else t} for t in turns]
        (tmp_path / name).write_text(json.dumps([*items, {"text": "Finished."}]))
        return f"script:{tmp_path / name}"

    return write


class Gate:
    """A command that runs until the test lets it finish."""

    def __init__(self, path):
        self.command = f"echo at the gate; until [ -e {path} ]; do sleep 0.02; done; echo through"
        self.open = path.touch


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()


class LiveRun:
    def __init__(self, path, process, wait_until):
        self.path, self.process, self._wait_until = path, process, wait_until
        self.client = LiveClient(path)

    def reach(self, phase, turn):
        def there():
            moment = self.client.now()
            return moment if moment and (moment.phase, moment.turn) == (phase, turn) else None

        return self._wait_until(there)

    def finished(self):
        self.process.wait(60)
        run = open_run(self.path)
        run.read()
        return run


@pytest.fixture
def start(tmp_path, wait_until):
    """A headless run in a process of its own."""
    started = []

    def begin(model, *options):
        path = tmp_path / "live.jsonl"
        command = ["run", "--model", model, "--variant", "baseline", "--sandbox", "local", "--out", path]
        process = subprocess.Popen(
            [*PROGRAM, *command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        started.append(LiveRun(path, process, wait_until))
        wait_until(started[-1].client.now if "--max-time" not in options else path.exists)
        return started[-1]

    yield begin
    for run in started:
        run.client.close()
        run.process.terminate()
        run.process.wait(60)


def events_of(run, kind):
    run.read()
    return [event for event in run.source.events(0, None) if isinstance(event, kind)]
