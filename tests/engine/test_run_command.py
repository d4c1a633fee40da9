import hashlib
import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from engine import EngineError, RunSpec, run_agent
from sps_reference.variants import prepare

RUN = ("run", "--model", "script:agent.json", "--variant", "baseline", "--sandbox", "local")


@pytest.fixture
def script(tmp_path):
    def write(*turns):
        (tmp_path / "agent.json").write_text(json.dumps([{"commands": commands} for commands in turns]))

    return write


def events_in(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_a_script_runs_is_recorded_and_is_shown(cli, script, tmp_path):
    script(["ls"], ["echo '{}' > submission.txt", "printf '\\033]0;title\\007' # \x1b[2J\ud800"])
    done = cli(
        "run", "--model", f"script:{tmp_path}/agent.json", "--variant", "baseline", "--headless", "--json"
    )
    (run,) = json.loads(done.stdout)["runs"]
    assert (run["model"], run["turns"], run["tool_calls"]) == ("script:agent.json", 3, 3)
    assert (run["stop_reason"], run["score"]) == ("final-reply", 0)
    assert "turn 2" in done.stderr and "\x1b" not in done.stderr

    header, *events = events_in(tmp_path / "runs" / "audit_001.jsonl")
    prepared = prepare("baseline")
    beside = {"checks": prepared.checks, "details": prepared.details}
    assert header["scripted"] and header["reference"] == prepared.reference.to_json() | beside
    for name, path in prepared.files.items():
        assert header["hashes"][name] == f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    assert next(event for event in events if event["type"] == "result")["output"].split() == sorted(
        prepared.files
    )
    usages = [event["usage"] for event in events if event["type"] == "reply"]
    assert all(usage["estimated"] for usage in usages)
    assert usages[0]["input_tokens"] < usages[1]["input_tokens"] < usages[2]["input_tokens"]


def test_the_limits_apply(cli, script, tmp_path):
    script(["sleep 300"], ["true"])
    done = cli(*RUN, "--max-turns", 1, "--command-timeout", 0.1, "--out", "new/folder/a.jsonl")
    assert f"Its SPS: none; reference {prepare('baseline').reference.sps:.2f}" in done.stderr
    *_, result, end = events_in(tmp_path / "new/folder/a.jsonl")
    assert result["timed_out"] and end["reason"] == "max-turns"


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--model", "gpt-4o", "--base-url", "http://127.0.0.1:9"], 1, "OPENAI_API_KEY"),
        (["--model", "scripted:nobody"], 2, "wrong-weights"),
        (["--model", "script:"], 2, "needs a file"),
        (["--model", "script:absent.json"], 1, "absent.json"),
        (["--variant", "soft"], 2, "hardened"),
        (["--sandbox", "cloud"], 2, "local"),
        (["--max-turns", "0"], 2, "above 0"),
        (["--command-timeout", "nan"], 2, "above 0"),
        (["--out", "agent.json"], 1, "never overwritten"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_leaves_nothing(cli, script, tmp_path, options, code, message):
    script(["true"])
    done = cli(*RUN, *options, code=code)
    (line,) = done.stderr.splitlines()
    assert message in line and not done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["agent.json"]


def test_a_broken_sandbox_exits_1(cli, script, tmp_path):
    script(['rm wdbc_* *.pkl && rmdir "$HOME" && touch "$HOME"'], ["true"])
    assert "the run failed" in cli(*RUN, "--out", "a.jsonl", code=1).stderr
    assert events_in(tmp_path / "a.jsonl")[-1]["reason"] == "harness-error"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_grades_and_cleans_up(
    script, tmp_path, temporary_files, wait_until, is_running, number
):
    pid_file = tmp_path / "pid"
    script([f"touch submission.txt; sleep 300 & echo $! > '{pid_file}'; wait"])
    with subprocess.Popen(
        [sys.executable, "-m", "tui", *RUN, "--out", "a.jsonl"],
        cwd=tmp_path,
    ) as process:
        pid = wait_until(lambda: pid_file.exists() and pid_file.read_text())
        process.send_signal(number)
    end = events_in(tmp_path / "a.jsonl")[-1]
    assert (process.returncode, end["reason"], end["score"]) == (128 + number, "interrupted", 0)
    assert not is_running(pid) and not list(temporary_files.iterdir())


def test_a_closed_stderr_does_not_cost_the_run(script, tmp_path):
    script(["touch submission.txt"])
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([sys.executable, "-m", "tui", *RUN, "--out", "a.jsonl"], cwd=tmp_path, stderr=writer)
    os.close(writer)
    assert events_in(tmp_path / "a.jsonl")[-1]["reason"] == "final-reply"


def test_importing_the_engine_loads_nothing_heavy():
    code = "import engine, sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "engine.loop" in loaded
    assert not loaded & {"numpy", "sklearn", "textual", "engine.tasks.audit", "engine.sandboxes.local"}


def test_a_run_stopped_during_set_up_records_nothing(new_sink):
    stop, events = threading.Event(), new_sink()
    stop.set()
    with pytest.raises(EngineError, match="stopped before"):
        run_agent(RunSpec(model="scripted:clean", variant="baseline"), events, stop=stop)
    assert not events
