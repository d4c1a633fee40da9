"""The harness fails under a command that is running."""

import pytest

from engine import RunSpec, run_agent
from engine.errors import EngineError
from engine.sinks import RunFile
from tests.engine.live.conftest import events_of
from tests.stress.test_full_disk import resume
from trajectories import open_run
from trajectories.events import Notice


@pytest.mark.parametrize(
    ("failure", "detail"),
    [(EngineError("the sandbox ended"), "the sandbox ended"), (MemoryError(), "out of memory")],
)
def test_the_resumed_run_says_that_the_command_was_cut_short(server, model, tmp_path, failure, detail):
    def fail(*_):
        raise failure

    spec = RunSpec(model="compatible:tiny", variant="baseline", base_url=server.url, sandbox="local")
    with RunFile(path := tmp_path / "run.jsonl") as file:
        end = run_agent(spec, file, on_output=fail)
    assert (end.reason, end.detail) == ("harness-error", detail)
    assert resume(spec, path).reason == "final-reply"
    assert "turn 1: a command that was cut short" in events_of(open_run(path), Notice)[-1].text
