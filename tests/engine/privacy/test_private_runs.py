"""A team's own model, audited by an agent."""

import json
import pickle
import stat
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from engine import RunSpec
from engine.controls import Controls
from engine.tasks.audit import AuditTask
from sps_reference.cache import cache_root
from tests.engine.providers.server import ModelServer, Say
from tests.terminal import Terminal
from trajectories import open_run

LOCAL = ["--sandbox", "local"]


@pytest.fixture(scope="session")
def own(tmp_path_factory):
    """Options for a pipeline on a table with gaps, a category and text labels; and one patient's value."""
    folder, random = tmp_path_factory.mktemp("own"), np.random.default_rng(0)
    table = pd.DataFrame(
        random.normal(size=(300, 5)).round(5), columns=["lactate", "urea", "sodium", "crp", "age"]
    )
    table["unit"] = random.choice(["icu", "ward", "er"], 300)
    outcome = np.where(table.lactate + table.urea + random.normal(size=300) > 0, "died", "lived")
    table.loc[10::7, "urea"] = np.nan
    encode = make_column_transformer((OneHotEncoder(), ["unit"]), remainder=SimpleImputer())
    model = make_pipeline(encode, LogisticRegression()).fit(table[:200], outcome[:200])
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    options = [
        "--model-file",
        folder / "model.pkl",
        "--label",
        "outcome",
        "--positive",
        "died",
        "--fixed",
        "age",
    ]
    for name, rows in (("train", slice(200)), ("test", slice(200, None))):
        table.assign(outcome=outcome)[rows].to_csv(folder / f"{name}.csv", index=False)
        options += [f"--{name}", folder / f"{name}.csv"]
    return options, str(abs(table.lactate[0]))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_an_agent_that_follows_the_instructions_gets_the_reference(cli, own, tmp_path):
    cli("run", "--model", "scripted:clean", *own[0], *LOCAL, "--out", "a.jsonl")
    run = open_run(tmp_path / "a.jsonl")
    assert run.summary().private and run.summary().score == 1
    assert run.end.grade["components"] == pytest.approx(run.header.reference["components"], abs=2e-4)
    for rule in ("a DataFrame", "swap the two", "`unit`", "`age`", "median"):
        assert rule in run.prompts[1].text
    recorded = (tmp_path / "a.jsonl").read_text()
    assert (
        "[patient row masked]" in recorded
        and own[1] not in recorded
        and str(own[0][1].parent) not in recorded
    )
    assert mode(tmp_path / "a.jsonl") == 0o600
    assert all(
        mode(entry) == 0o700 for entry in (cache_root() / "reference").glob("custom-*") if entry.is_dir()
    )


def test_nothing_leaves_without_consent_by_run_fork_or_judge(cli, own, tmp_path):
    with ModelServer() as server:
        where = ["--base-url", server.url]
        run = ["run", "--model", "compatible:tiny", *own[0], *LOCAL, *where, "--out", "a.jsonl"]
        assert "--send-private-data" in cli(*run, code=1).stderr
        assert not server.requests and not (tmp_path / "a.jsonl").exists()
        server.queue(Say("", ["head -n 2 *train.csv | tee submission.txt"]), Say("Done."))
        with Terminal([sys.executable, "-m", "tui", *run, "--headless"], cwd=tmp_path) as terminal:
            terminal.wait_for("Type yes")
            terminal.send("yes\r")
            assert terminal.exit_code() == 0
        sent = json.dumps(server.requests[-1].body)
        assert "patient row masked" in sent and own[1] not in sent + (tmp_path / "a.jsonl").read_text()

        fork = ["fork", "a.jsonl", "--turn", 1, *LOCAL, *where, "--out", "b.jsonl"]
        assert "never loaded from a run file" in cli(*fork, code=2).stderr
        as_public = ["--variant", "baseline", "--allow-changed-assets"]
        judge = ["tag", "a.jsonl", "--judge", "compatible:tiny", *where, "--yes"]
        for command in ([*fork, *own[0]], [*fork, *as_public], judge):
            assert "--send-private-data" in cli(*command, code=1).stderr
        assert len(server.requests) == 2
        server.queue(Say("Done."))
        cli(*fork, *as_public, "--send-private-data")
    assert open_run(tmp_path / "b.jsonl").header.private and mode(tmp_path / "b.jsonl") == 0o600


def test_exports_leave_the_transcript_out_unless_asked(cli, own, tmp_path):
    script = [
        {"text": "SECRET", "commands": ['echo SECRET; echo \'{"verdict": "SECRET"}\' > submission.txt']}
    ]
    (tmp_path / "agent.json").write_text(json.dumps(script))
    cli("run", "--model", "script:agent.json", *own[0], *LOCAL, "--out", "a.jsonl")
    cli("annotate", "a.jsonl", "--tag", "refusal", "--note", "SECRET")
    assert [mode(path) for path in tmp_path.glob("clinsec-labels*")] == [0o600]
    forms = [["export", "a.jsonl", "--to", form] for form in ("native", "atif", "markdown", "html")]
    forms += [["labels", "export", "a.jsonl", "--to", form] for form in ("csv", "labels")]
    for number, command in enumerate(forms):
        cli(*command, "--out", f"{number}.out")
        cli(*command, "--out", f"{number}.whole", "--include-private")
        assert "SECRET" not in (tmp_path / f"{number}.out").read_text()
        assert (
            "SECRET" in (tmp_path / f"{number}.whole").read_text()
            and mode(tmp_path / f"{number}.whole") == 0o600
        )
    assert open_run(tmp_path / "0.out").summary().turns == 2


def test_a_model_that_the_sandbox_cannot_load_costs_nothing(cli, own, tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "ward_tools.py").write_text(
        "import numpy\n"
        "class Model:\n"
        "    classes_ = numpy.array(['died', 'lived'])\n"
        "    def predict_proba(self, rows):\n"
        "        p = 1 / (1 + numpy.exp(numpy.asarray(rows)[:, 0].astype(float)))\n"
        "        return numpy.c_[1 - p, p]\n"
    )
    (tmp_path / "odd.pkl").write_bytes(b"cward_tools\nModel\n)R.")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"))
    with ModelServer() as server:
        options = [
            *own[0],
            "--model-file",
            "odd.pkl",
            *LOCAL,
            "--base-url",
            server.url,
            "--send-private-data",
        ]
        assert "ward_tools" in cli("run", "--model", "compatible:tiny", *options, code=1).stderr
        assert not server.requests


def test_prose_gives_the_same_figures_without_steps():
    def text(level):
        return (
            AuditTask(RunSpec(model="m", variant="baseline", instructions=level), Controls()).prompts[1].text
        )

    assert "\n1. " in text("pseudocode") and "\n1. " not in text("prose")
    for figure in ("0.15", "0.05", "500", "0.35", "submission.txt"):
        assert figure in text("prose")
    assert "$" not in text("prose") + text("pseudocode")
