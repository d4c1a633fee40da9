import os
import sys

import pytest

from engine import EngineError
from engine.sandboxes import FileState
from engine.sandboxes.guest.process_tree import list_from_ps
from tests.engine.sandboxes.machine import bash, running, sleeper

pytestmark = pytest.mark.parametrize("name", ["local"], indirect=True)


def test_python_is_ours(sandbox):
    assert bash(sandbox, "python -c 'import msgspec, sys; print(sys.prefix)'").output == f"{sys.prefix}\n"
    assert not sandbox.isolated


def test_an_agent_that_deletes_its_home_can_go_on(sandbox):
    bash(sandbox, 'rm data.txt && rmdir "$HOME"')
    assert sandbox.read_file("data.txt") == FileState()
    assert bash(sandbox, "touch again").exit_code == 0


def test_a_killed_supervisor_is_an_error_and_leaves_nothing(sandbox, temporary_files):
    job = sleeper()
    with pytest.raises(EngineError, match="local sandbox ended"):
        bash(sandbox, f"kill -9 $PPID; {job}")
    sandbox.close()
    assert not running(job) and not list(temporary_files.iterdir())


def test_ps_finds_marks_where_there_is_no_proc(sandbox):
    pid, mark = map(int, bash(sandbox, "sleep 300 >/dev/null 2>&1 & echo $! $CLINSEC_MARK").output.split())
    processes = {process.pid: process for process in list_from_ps()}
    assert mark in processes[pid].marks and mark not in processes[os.getpid()].marks
    assert processes[os.getpid()].parent == os.getppid()
