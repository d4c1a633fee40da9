import errno
import os

import pytest

from engine import EngineError, RunSpec, run_agent
from engine.controls import Controls
from engine.fork import Origin, read_recorded_run
from engine.runner import prepare_run
from engine.sinks import RunFile
from tests.engine.live.conftest import events_of
from tests.stress.conftest import TURNS, room_for
from trajectories import open_run
from trajectories.events import Message, Notice, Parent, Reply
from trajectories.formats.writer import RunWriter
from trajectories.util.errors import RecordingError


@pytest.fixture
def spec(server, model):
    return RunSpec(model="compatible:tiny", variant="baseline", base_url=server.url, sandbox="local")


@pytest.fixture
def fail_write(monkeypatch):
    """Half of the first line with this text fits. There is room again at once, which must hide nothing."""

    def arrange(text):
        write, steps = os.write, ["half", "fail"]

        def filling(fd, data):
            if steps and steps[0] == "half" and text in bytes(data):
                steps.pop(0)
                return write(fd, data[: len(data) // 2])
            if steps == ["fail"]:
                steps.pop()
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return write(fd, data)

        monkeypatch.setattr(os, "write", filling)

    return arrange


def resume(spec, path):
    with RunWriter(path, resume=True) as file:
        return prepare_run(spec, file, Controls(), read_recorded_run(Origin(str(path)))).run()


@pytest.mark.parametrize(
    ("text", "asked"), [(b'"role":"system"', 0), (b'"role":"user"', 0), (b"Turn 2.", 2), (b'"output":"2', 2)]
)
def test_a_run_stops_spending_and_resumes_whole(spec, server, fail_write, tmp_path, text, asked):
    path = tmp_path / "run.jsonl"
    fail_write(text)
    with RunFile(path) as file, pytest.raises(RecordingError, match=r"No space left.*clinsec-tui resume"):
        run_agent(spec, file)
    assert len(server.requests) == asked

    assert resume(spec, path).reason == "final-reply"
    run = open_run(path)
    assert [message.role for message in events_of(run, Message)] == ["system", "user"]
    assert [reply.turn for reply in events_of(run, Reply)] == list(range(1, TURNS + 1))
    assert not run.problems
    # A command whose result was lost is owned up to.
    assert ("rebuild-differs" in {notice.kind for notice in events_of(run, Notice)}) == (b"output" in text)


def test_a_run_that_could_record_nothing_leaves_its_name_free(spec, fail_write, tmp_path):
    fail_write(b'"type":"run"')
    with RunFile(tmp_path / "run.jsonl") as file, pytest.raises(RecordingError, match="start again"):
        run_agent(spec, file)
    assert not (tmp_path / "run.jsonl").exists()


def test_half_a_fork_is_not_taken_for_the_whole(spec, fail_write, tmp_path):
    parent, fork = tmp_path / "parent.jsonl", tmp_path / "fork.jsonl"
    with RunFile(parent) as file:
        run_agent(spec, file)
    fail_write(b"Turn 2.")
    with RunFile(fork) as file, pytest.raises(RecordingError):
        prepare_run(spec, file, Controls(), read_recorded_run(Origin(str(parent), 3)))
    assert open_run(fork).header.parent == Parent(id=open_run(parent).id, turn=3)
    with pytest.raises(EngineError, match="fork again"):
        resume(spec, fork)


def test_an_export_that_does_not_fit_leaves_nothing(cli, tmp_path):
    done = cli("export", "run_017", "--to", "html", "--out", "a.html", code=1, preexec_fn=room_for(4096))
    assert done.stderr.startswith("error: cannot write to a.html: File too large")
    assert not (tmp_path / "a.html").exists()
