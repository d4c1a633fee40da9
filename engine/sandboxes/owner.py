"""Names the process that owns a container or a folder, so that those of dead runs can be found."""

import hashlib
import os
import re
import socket
from contextlib import suppress
from pathlib import Path


def this_process() -> str:
    return f"{_machine()}-{os.getpid()}"


def is_dead(owner: str) -> bool:
    """Check whether the owner has ended.

    Return False when in doubt, as for a process on another machine that shares the Docker engine.
    """
    match = re.fullmatch(rf"{_machine()}-([0-9]{{1,9}})", owner)
    if match is None:
        return False
    try:
        os.kill(int(match[1]), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _machine() -> str:
    """Return a hash of the host and PID namespace, within which process ids are meaningful."""
    facts = [socket.gethostname()]
    with suppress(OSError):
        facts.append(str(Path("/proc/self/ns/pid").readlink()))
    with suppress(OSError):
        facts.append(Path("/etc/machine-id").read_text())
    return hashlib.sha256("\n".join(facts).encode()).hexdigest()[:10]
