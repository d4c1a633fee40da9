from contextlib import closing

import pytest

from engine.sandboxes import SANDBOXES
from engine.sandboxes.docker.client import connect
from tests.engine.sandboxes.machine import open_sandbox, require


@pytest.fixture(params=SANDBOXES)
def name(request):
    require(request.param)
    return request.param


@pytest.fixture(scope="session")
def checked():
    """Sandboxes by name. One can be started anew once it is closed, which saves checking it for each test."""
    return {}


@pytest.fixture
def sandbox(name, checked, tmp_path, temporary_files, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    (tmp_path / "source").write_text("given\n")
    if name not in checked:
        checked[name] = open_sandbox(name)
    with closing(checked[name]) as sandbox:
        sandbox.start({"data.txt": tmp_path / "source"})
        yield sandbox


@pytest.fixture
def api():
    require("docker")
    with closing(connect()) as api:
        yield api
