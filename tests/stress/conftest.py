import resource

import pytest

from tests.engine.providers.conftest import server as server
from tests.engine.providers.server import Say

TURNS = 4


def count_turns(request):
    """Each command adds a line to a file and counts them, so one that ran twice or never would show."""
    turn = 1 + sum(message["role"] == "assistant" for message in request.body["messages"])
    return Say("Done.") if turn == TURNS else Say(f"Turn {turn}.", ["echo >> log; wc -l < log; seq 500"])


@pytest.fixture
def model(server, temporary_files):
    """The options that run it."""
    server.respond = count_turns
    return ["--base-url", server.url, "--sandbox", "local"]


def room_for(size):
    """A full disk, as far as a process can tell without the right to mount one."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
