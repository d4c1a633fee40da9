"""What an audit of private data leaves in the cache."""

import errno
import fcntl
import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression

from sps_reference.cache import cached_folder, clear_leftovers
from sps_reference.options import flag
from tests.sps_reference.own_models import cohort, fitted, save

# Builds as a run does, and lasts until its standard input closes.
RUN = """
import sys
from sps_reference.cache import cached_folder

def build(folder):
    (folder / "train.csv").write_text("rows")

print(cached_folder("custom-1", build, lambda message: None, hold=True), flush=True)
sys.stdin.read()
"""
WAITING_MODEL = """
import os, signal
from pathlib import Path
from sklearn.linear_model import LogisticRegression

class Model(LogisticRegression):
    def predict_proba(self, rows):
        if any(Path(os.environ["CLINSEC_CACHE_DIR"]).rglob("*.pkl")):
            open(os.environ["REACHED"], "w").close()
            if os.environ.get("FAIL"):
                raise ValueError("broken")
            signal.pause()
        return super().predict_proba(rows)
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch, temporary_files):
    monkeypatch.setenv("CLINSEC_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def arguments_for(model, folder):
    train, test = cohort()
    options = save(folder, fitted(model, train), train, test)
    return [word for key, value in options.items() for word in (flag(key), value)]


def data_in(root):
    return [name for _, _, names in os.walk(root) for name in names if not name.endswith((".json", ".lock"))]


@pytest.fixture
def waiting_audit(tmp_path, monkeypatch):
    """The command line of an audit that stops for good once its copies are written."""
    (tmp_path / "waiting_model.py").write_text(WAITING_MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("REACHED", str(tmp_path / "reached"))
    return ["sps", *arguments_for(__import__("waiting_model").Model(), tmp_path / "own")]


def test_sps_and_grade_keep_only_the_result_and_the_page_needs_no_more(cli, root, tmp_path):
    own = arguments_for(LogisticRegression(), tmp_path / "own")
    first = cli("sps", *own, "--json")
    assert "first use" in first.stderr and not data_in(root)
    assert "first use" not in cli("sps", *own, "--html", "page.html").stderr
    assert "score 1.00" in cli("grade", "-", *own, input=first.stdout).stdout
    assert not data_in(root)
    page = (tmp_path / "page.html").read_text()
    audited = cohort()[1][["died", "pulse", "lactate", "age"]].to_csv(index=False)
    assert "pulse, lactate, age" in page and hashlib.sha256(audited.encode()).hexdigest() in page


def test_an_error_leaves_nothing(cli, root, tmp_path, waiting_audit, monkeypatch):
    monkeypatch.setenv("FAIL", "1")
    cli(*waiting_audit, code=1)
    assert (tmp_path / "reached").exists() and not data_in(root)


@pytest.mark.parametrize(
    ("kill", "number"),
    [
        (os.killpg, signal.SIGINT),
        (os.killpg, signal.SIGTERM),
        (os.kill, signal.SIGKILL),
        (os.killpg, signal.SIGKILL),
    ],
    ids=["Ctrl-C", "terminated", "killed", "killed with its subprocess"],
)
def test_an_interrupted_audit_leaves_nothing(cli, root, tmp_path, waiting_audit, wait_until, kill, number):
    with subprocess.Popen([sys.executable, "-m", "tui", *waiting_audit], start_new_session=True) as audit:
        try:
            wait_until((tmp_path / "reached").exists)
            assert not clear_leftovers() and len(data_in(root)) == 3
        finally:
            kill(audit.pid, number)
    if (kill, number) == (os.killpg, signal.SIGKILL):
        assert data_in(root)
        cli("sps", "--variant", "custom", *waiting_audit[1:], "--label", "absent", code=1)
    wait_until(lambda: not data_in(root))


def test_copies_are_listed_and_cleared_unless_in_use(cli, root):
    for name in ("mimic_baseline-0", "baseline-0"):
        (root / "reference" / name).mkdir(parents=True)
        (root / "reference" / name / "result.json").write_text('{"label": "died"}')
    with subprocess.Popen([sys.executable, "-c", RUN], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        listed = json.loads(cli("cache", "--json").stdout)["copies"]
        assert {(Path(copy["path"]).name, copy["label"], copy["in_use"]) for copy in listed} == {
            ("mimic_baseline-0", "died", False),
            ("custom-1", None, True),
        }
        assert "in use" in cli("cache", "--clear", code=1).stdout
        assert data_in(root) == ["train.csv"]
    assert "removed" in cli("cache", "--clear").stdout
    assert [path.name for path in (root / "reference").iterdir() if path.is_dir()] == ["baseline-0"]
    assert "no copy" in cli("cache").stdout


def test_the_stand_in_for_an_unwritable_cache_is_cleared_once_its_process_is_dead(root, temporary_files):
    root.touch()
    with subprocess.Popen([sys.executable, "-c", RUN], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        assert not clear_leftovers() and data_in(temporary_files)
        run.kill()
    assert clear_leftovers() and not data_in(temporary_files)


def test_a_file_system_without_locks_still_has_a_cache(root, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    def build(folder):
        (folder / "data").touch()
        assert not clear_leftovers()

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert cached_folder("entry", build, pytest.fail, hold=True) == root / "reference" / "entry"
