import subprocess

import pytest


@pytest.fixture
def is_running():
    def check(pid):
        state = subprocess.run(["ps", "-o", "state=", "-p", str(int(pid))], capture_output=True, text=True)
        return state.stdout.strip()[:1] not in ("", "Z")

    return check


class EventList(list):
    write = list.append

    def of(self, kind):
        return [event for event in self if isinstance(event, kind)]


@pytest.fixture
def new_sink():
    return EventList
