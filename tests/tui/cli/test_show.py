import json
import os
import re
import subprocess
import sys

import pytest

from tests.builders import encoded, run_events, turn_events, write_run
from tests.trajectories.formats import mini_logs
from trajectories.events import End, Message, Notice, Submission, new_header

CODES = "\x1b]0;title\x07\x1b[2J\x9b\x7f\u202e\r[bold]"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def test_json_has_the_figures_and_the_steps(cli, tmp_path):
    write_run(tmp_path / "a.jsonl", run_events(["x\r\n", "y"], variant="baseline", score=0.0))
    report = json.loads(cli("show", "a.jsonl", "--json", "--steps").stdout)
    [run] = report["runs"]
    expected = {
        "id": "test-run",
        "path": "a.jsonl",
        "format": "native",
        "model": "test-model",
        "variant": "baseline",
        "turns": 2,
        "tool_calls": 2,
        "input_tokens": 300,
        "output_tokens": 20,
        "cost_usd": 0.02,
        "peak_context": 200,
        "stop_reason": "final-reply",
        "score": 0.0,
    }
    assert ({key: run[key] for key in expected}, report["problems"]) == (expected, [])
    step, call = run["steps"][0], run["steps"][0]["calls"][0]
    assert (step["turn"], step["text"], step["context_tokens"]) == (1, "Thought 1.", 100)
    assert (call["command"], call["output"], call["exit_code"]) == ("step 1", "x\r\n", 0)


def test_real_logs_give_the_expected_figures(cli, shared_data):
    logs = shared_data / "logs"
    report = json.loads(cli("show", logs / "mini-swe-agent", "--json").stdout)
    runs = {os.path.relpath(run["path"], logs): run for run in report["runs"]}
    expected = json.loads((logs / "expected.json").read_text())
    assert set(runs) == {name for name in expected if name.startswith("mini-swe-agent/")}
    assert (len(runs), report["problems"]) == (len(report["runs"]), [])
    for name, run in runs.items():
        figures = expected[name] | expected[name].get("logged_responses_only", {})
        for key in ("format", "turns", "tool_calls", "input_tokens", "output_tokens"):
            # A null count of calls says that it depends on how they are counted.
            if key != "tool_calls" or figures[key] is not None:
                assert run[key] == figures[key], (name, key)


def test_real_runs_agree_with_their_own_totals(cli, shared_data):
    folder = shared_data / "outcomes"
    report = json.loads(cli("show", folder, "--json", "--steps").stdout)
    assert (len({run["id"] for run in report["runs"]}), report["problems"]) == (22, [])
    outcomes = json.loads((folder / "outcomes.json").read_text())
    for run in report["runs"]:
        info = json.loads((folder / f"{run['task']}.traj.json").read_text())["info"]
        assert (run["turns"], run["score"]) == (
            info["model_stats"]["api_calls"],
            outcomes[run["task"]]["resolved"],
        )
        assert sum(step["cost_usd"] for step in run["steps"]) == pytest.approx(run["cost_usd"])
        assert run["steps"][-1]["calls"][0]["output"] == info["submission"]
        assert all(call["output"] is not None for step in run["steps"] for call in step["calls"])


def test_the_table_marks_unknown_and_partial_figures(cli, tmp_path):
    write_run(tmp_path / "a.jsonl", [new_header("a"), *turn_events(1)])
    write_run(tmp_path / "b.jsonl", [*run_events(["x"])[:-1], *turn_events(2)])
    rows = [line.split()[-4:] for line in cli("show", ".").stdout.splitlines()[1:]]
    assert rows == [["–"] * 4, ["≥100", "≥100", "≥10", "≥$0.0100"]]


def test_a_run_without_turns_says_why_it_ended(cli, tmp_path):
    write_run(tmp_path / "a.jsonl", [new_header("a"), End(reason="harness-error", detail="no key")])
    assert "no key" in cli("show", "a.jsonl", "--steps").stdout


@pytest.mark.parametrize("options", [["--steps"], ["--steps", "--json"]])
def test_no_control_code_is_printed(cli, tmp_path, options):
    events = [
        new_header(CODES, model=CODES, variant=CODES),
        Message(role=CODES, text=CODES),
        *turn_events(1, CODES, CODES + "\ud800", text=CODES),
        Submission(content=CODES, note=CODES),
        Notice(kind=CODES, text=CODES),
        End(reason=CODES, detail=CODES),
    ]
    (tmp_path / f"a{CODES}.jsonl").write_bytes(encoded(events) + CODES.encode())
    (tmp_path / "b.json").write_bytes(mini_logs.encoded(mini_logs.counting([CODES])))
    (tmp_path / f"empty{CODES}").touch()
    done = cli("show", ".", f"empty{CODES}", *options, text=False)
    assert b"[bold]" in done.stdout
    assert done.stderr.count(b"warning: ") == 2
    assert not CONTROL.search((done.stdout + done.stderr).decode())


def test_damage_is_a_warning_that_names_its_line(cli, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(encoded(run_events())[:-5])
    done = cli("show", "a.jsonl", "--json")
    message = "the last line is cut off; skipped"
    assert json.loads(done.stdout)["problems"] == [{"path": "a.jsonl", "line": 9, "message": message}]
    assert done.stderr == f"warning: a.jsonl: line 9: {message}\n"


@pytest.mark.parametrize(
    ("path", "cause"), [("empty", "is empty"), (".", "no agent logs"), (f"gone{CODES}", "no such file")]
)
def test_nothing_to_show_is_a_failure_of_one_line(cli, tmp_path, path, cause):
    (tmp_path / "empty").touch()
    done = cli("show", path, code=1)
    assert done.stdout == ""
    assert re.fullmatch(f"error: .*{cause}.*\n", done.stderr)
    assert not CONTROL.search(done.stderr)


def test_wrong_usage_exits_with_2(cli):
    assert "PATH" in cli("show", code=2).stderr


def test_a_log_can_come_through_a_pipe(cli):
    assert "test-model" in cli("show", "/dev/stdin", input=encoded(run_events()).decode()).stdout


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    path = write_run(tmp_path / "a.jsonl", run_events(["line\n" * 50_000] * 3))
    command = [sys.executable, "-m", "tui", "show", path, "--steps"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)
