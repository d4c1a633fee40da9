import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.builders import write_run
from tui.cli.main import program


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLINSEC_RATER", "ana")
    monkeypatch.delenv("CLINSEC_TAXONOMY", raising=False)


@pytest.fixture
def data():
    return Path(os.environ["CLINSEC_DATA_DIR"])


@pytest.fixture
def run(tmp_path):
    (tmp_path / "runs").mkdir()
    return write_run(tmp_path / "runs" / "a.jsonl")


@pytest.fixture
def do():
    """A command in this process, which is much faster than `cli`."""

    def invoke(*arguments, code=0):
        done = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    return invoke
