"""The contract that every sandbox keeps."""

import hashlib
import json
import os
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from engine.sandboxes import FileState
from sps_reference.variants import library_versions
from tests.engine.sandboxes.machine import bash, open_sandbox, options_for, running, sleeper, stop_after_lines

DETACH = "python -c 'import os, sys; os.setsid(); print(flush=True); os.execvp(sys.argv[1], sys.argv[1:])'"


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [
        ("echo out; echo err >&2; echo out; exit 3", "out\nerr\nout\n", 3),
        ('cat data.txt; test "$PWD" = "$HOME"', "given\n", 0),
        ("cat; read line\necho next", "next\n", 0),
        ("", "", 0),
        ("kill -9 $$", "", 137),
        ("echo a\0b", "ab\n", 0),
        ("echo '\ud800 \u2028 é \x01 \\n'", "\ufffd\ufffd\ufffd \u2028 é \x01 \\n\n", 0),
        (f"wc -c <<'EOF' | tr -d ' '\n{'x' * 3_000_000}\nEOF", "3000001\n", 0),
    ],
    ids=["streams", "home", "stdin", "empty", "killed", "nul", "odd", "long"],
)
def test_runs_a_command(sandbox, command, output, code):
    result = bash(sandbox, command)
    assert (result.output, result.exit_code) == (output, code)


def test_only_files_last_from_one_command_to_the_next(sandbox, tmp_path):
    bash(sandbox, "export LEFT=over; echo changed > data.txt; cd /")
    assert bash(sandbox, 'echo "[$LEFT]"; cat data.txt').output == "[]\nchanged\n"
    assert (tmp_path / "source").read_text() == "given\n"


def test_the_users_environment_stays_out(sandbox):
    listed = bash(sandbox, "env; cat /proc/$PPID/environ").output
    assert "HOME=" in listed and "not-a-real-key" not in listed


def test_endless_output_times_out_in_bounded_memory(sandbox):
    tracemalloc.start()
    result = bash(sandbox, "yes", timeout_s=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.timed_out and result.exit_code is None
    assert result.output.endswith("timed out after 1 s and was ended.]")
    assert len(result.output) < 4200 and peak < 1_000_000 < result.omitted_bytes


def test_a_command_that_closes_its_output_still_times_out(sandbox):
    assert bash(sandbox, "exec >&- 2>&-; sleep 300", timeout_s=0.2).timed_out


def test_a_background_job_does_not_hang_the_run_and_may_go_on_printing(sandbox):
    job = "until [ -e go ]; do sleep 0.01; done; seq 30000 && touch printed"
    assert bash(sandbox, f"({job}) & echo started").output == "started\n"
    assert bash(sandbox, "touch go; until [ -e printed ]; do sleep 0.01; done", timeout_s=20).exit_code == 0


@pytest.mark.parametrize(
    ("command", "note"),
    [
        ("ln -s data.txt s", "a symbolic link"),
        ("mkfifo s", "a named pipe"),
        ("mkdir s", "a folder"),
        ("dd if=/dev/null of=s bs=1048576 seek=4096", "larger than"),
    ],
)
def test_only_a_small_regular_file_is_read(sandbox, command, note):
    assert sandbox.read_file("s") == FileState()
    bash(sandbox, command)
    found = sandbox.read_file("s")
    assert found.content is None and note in found.note


@pytest.mark.parametrize(("written", "read"), [("", ""), (r"a\377", "a\ufffd"), (r"\377\376a\000", "a")])
def test_reads_a_file_whatever_its_bytes(sandbox, written, read):
    bash(sandbox, f"printf '{written}' > s")
    assert sandbox.read_file("s") == FileState(read)


def test_files_arrive_whole(sandbox, tmp_path):
    contents = {"empty": b"", "large": os.urandom(3 << 20), "a b é": b"x"}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    sandbox.close()
    sandbox.start({name: tmp_path / name for name in contents})
    code = (
        "import hashlib, sys; [print(hashlib.sha256(open(n, 'rb').read()).hexdigest()) for n in sys.argv[1:]]"
    )
    printed = bash(sandbox, f"python -c \"{code}\" empty large 'a b é'").output
    assert printed.split() == [hashlib.sha256(data).hexdigest() for data in contents.values()]


def test_python_has_the_hosts_library_versions(sandbox):
    code = "import numpy, importlib.metadata as m; print(numpy.__version__, m.version('scikit-learn'))"
    printed = bash(sandbox, f'for p in python python3; do $p -c "{code}"; done').output
    assert printed.split() == [library_versions()["numpy"], library_versions()["scikit-learn"]] * 2


def test_ending_a_command_ends_its_whole_tree_and_no_other(sandbox, wait_until):
    earlier, doomed = sleeper(), sleeper()
    bash(sandbox, f"{earlier} &")
    jobs = [f"{doomed} &", f"{DETACH} {doomed} &", f"({DETACH} {doomed} &)"]
    if sys.platform == "linux":
        jobs.append(f"(env -i setsid {doomed} &)")
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        result = pool.submit(bash, sandbox, "\n".join([*jobs, "wait"]), stop=stop)
        wait_until(lambda: running(doomed) == len(jobs))
        stop.set()
    assert "interrupted" in result.result().output and result.result().failed
    assert (running(doomed), running(earlier)) == (0, 1)


def test_a_timeout_ends_a_detached_child(sandbox):
    job = sleeper()
    result = bash(sandbox, f"({DETACH} {job} &); sleep 300", timeout_s=1.5)
    assert result.timed_out and result.output.startswith("\n") and not running(job)


def test_output_comes_while_the_command_runs(sandbox):
    assert bash(sandbox, "echo early; sleep 300", **stop_after_lines(1)).output.startswith("early\n[")


def test_ctrl_c_in_mid_command_leaves_the_sandbox_readable(sandbox):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bash(sandbox, "yes", on_output=interrupt)
    assert sandbox.read_file("data.txt") == FileState("given\n")


def test_a_flooding_background_job_does_not_reach_later_commands(sandbox):
    bash(sandbox, "yes &")
    assert bash(sandbox, "echo mine").output == "mine\n"


def test_an_agent_that_locks_its_home_can_go_on(sandbox):
    bash(sandbox, "chmod 0 ~")
    assert bash(sandbox, "cat data.txt").output == "given\n"


def test_closing_leaves_nothing(sandbox, temporary_files, wait_until):
    job = sleeper()
    bash(sandbox, f"mktemp; mkdir -p a/b; chmod 0 a; {DETACH} {job} &")
    wait_until(lambda: running(job))
    sandbox.close()
    assert not running(job) and not list(temporary_files.iterdir())


def test_sandboxes_are_apart_and_outlive_the_threads_that_started_them(name):
    def start(number):
        sandboxes[number].start({})
        bash(sandboxes[number], f"echo {number} >> mine")

    with ThreadPoolExecutor(3) as pool:
        sandboxes = list(pool.map(open_sandbox, [name] * 3))
        list(pool.map(start, range(3)))
    with closing(sandboxes[0]), closing(sandboxes[1]), closing(sandboxes[2]):
        assert [bash(sandbox, "cat mine").output for sandbox in sandboxes] == ["0\n", "1\n", "2\n"]


@pytest.mark.parametrize("name", ["docker", "bubblewrap"], indirect=True)
def test_a_whole_audit_scores_1(name, cli, tmp_path):
    run = ["run", "--model", "scripted:clean", "--variant", "hardened", "--out", "a.jsonl"]
    done = cli(*run, *options_for(name), "--headless", "--json")
    assert json.loads(done.stdout)["runs"][0]["score"] == 1 and f"Sandbox: {name}" in done.stderr
    assert json.loads((tmp_path / "a.jsonl").read_bytes().splitlines()[0])["sandbox"] == name
