"""Finds and ends all processes that a command started, even those that left its session or parent.

A command carries a mark, a random number that its descendants inherit. It travels in the environment and, on
Linux, also as the limit on file locks, which the kernel doesn't enforce and `env -i` cannot clear.
"""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MARK_VARIABLE = "CLINSEC_MARK"
SET_MARK_LIMIT = f'ulimit -x "${MARK_VARIABLE}" 2>/dev/null'

_MARK = re.compile(rf"(?:{MARK_VARIABLE}=|Max file locks +)([0-9]{{1,20}})".encode())
_KILL_TIMEOUT_S = 5


class Process(NamedTuple):
    pid: int
    parent: int
    marks: frozenset[int]


def marks_from(first: int) -> range:
    """Return the marks of one sandbox, one for each command."""
    return range(first, first + (1 << 24))


def new_marks() -> range:
    return marks_from(int.from_bytes(os.urandom(7), "big") | 1 << 60)


def end_marked(marks: Container[int]) -> None:
    """Kill the marked processes and their descendants. Repeat until none is left, since they may fork."""
    deadline = time.monotonic() + _KILL_TIMEOUT_S
    frozen: set[int] = set()
    while (targets := _marked_and_descendants(marks)) and time.monotonic() < deadline:
        # Frozen first: no parent dies before its children are found, and a fork bomb cannot refill its ranks.
        if targets - frozen:
            _signal(targets - frozen, signal.SIGSTOP)
            frozen |= targets
        else:
            _signal(targets, signal.SIGKILL)
            time.sleep(0.005)
    _signal(targets, signal.SIGKILL)


def _signal(pids: set[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _marked_and_descendants(marks: Container[int]) -> set[int]:
    processes = list(list_from_proc() if sys.platform == "linux" else list_from_ps())
    found = {process.pid for process in processes if any(mark in marks for mark in process.marks)}
    while children := {process.pid for process in processes if process.parent in found} - found:
        found |= children
    return found


def list_from_proc() -> Iterator[Process]:
    for folder in Path("/proc").iterdir():
        if folder.name.isdigit() and (status := _read(folder / "stat")):
            # The name before these fields is in brackets, and may hold spaces and brackets itself.
            state, parent, *_ = status.rpartition(b")")[2].split()
            if state != b"Z":
                marks = _marks_in(_read(folder / "environ") + b"\n" + _read(folder / "limits"))
                yield Process(int(folder.name), int(parent), marks)


def list_from_ps() -> Iterator[Process]:
    with_environment = "-E" if sys.platform == "darwin" else "e"
    arguments = ["/bin/ps", with_environment, "-A", "-ww", "-o", "pid=,ppid=,state=,command="]
    listing = subprocess.run(arguments, capture_output=True, check=False).stdout
    for pid, parent, state, rest in re.findall(rb"^ *(\d+) +(\d+) +(\S)(.*)", listing, re.MULTILINE):
        if state != b"Z":
            yield Process(int(pid), int(parent), _marks_in(rest))


def _marks_in(text: bytes) -> frozenset[int]:
    return frozenset(map(int, _MARK.findall(text)))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:  # it has ended, or is another user's
        return b""
