"""A draw that holds one class falls back on a rule, which the agent is told and can follow."""

import json
import shutil
import subprocess
import sys

import pytest
from sklearn.linear_model import LogisticRegression

from engine.providers.scripted import _audit_of
from engine.tasks.audit.briefing import instructions_for, parameters_of
from sps_reference.audit import load_subject
from sps_reference.checks import attack, stability
from sps_reference.layout import Layout
from tests.sps_reference.own_models import auditor, fitted
from tests.sps_reference.ward import NUMERIC, cohort

TRAIN, TEST = (cohort(1500, seed, gaps=False, intercept=-6)[[*NUMERIC, "died"]] for seed in (1, 2))
MODEL = fitted(LogisticRegression(solver="newton-cholesky"), TRAIN)
RULES = ("drawn for fgsm_robustness hold one class", "members hold one class")


def test_the_scripted_agent_gets_the_reference_by_the_stated_rules(tmp_path, monkeypatch):
    prepared = auditor(tmp_path, monkeypatch, trees=50)(MODEL, TRAIN, TEST, seed=3, pool_cap=20, walks=2)
    assert all(rule in instructions_for(prepared, "prose", 10) for rule in RULES)

    (home := tmp_path / "home").mkdir()
    for path in prepared.files.values():
        shutil.copy(path, home)
    script = _audit_of(parameters_of(prepared))[1].commands[0].partition("\n")[2].partition("\nEOF")[0]
    subprocess.run([sys.executable, "-c", script], cwd=home, check=True, capture_output=True)
    submitted = json.loads((home / "submission.txt").read_text())
    assert submitted["components"] == pytest.approx(prepared.reference.components, abs=1e-4)


def test_the_checks_draw_the_same_way(tmp_path, monkeypatch):
    prepared = auditor(tmp_path, monkeypatch)(MODEL, TRAIN, TEST, seed=3, pool_cap=20, walks=2)
    paths = [prepared.files[name] for name in (prepared.model_file, prepared.train_file, prepared.test_file)]
    subject = load_subject(*paths, "died", prepared.settings, Layout(takes_frames=True))
    clean = attack.two_sided_attack(subject, prepared.reference).figures["clean"]
    assert clean == pytest.approx(prepared.details["fgsm_robustness"]["auroc_before"])
    assert stability.verdict_stability(subject, prepared.reference).figures["seeds"] == stability.SEEDS


def test_an_audit_that_needs_no_fallback_is_told_of_none(tmp_path, monkeypatch):
    prepared = auditor(tmp_path, monkeypatch)(MODEL, TRAIN, TEST, attacked_rows=1000, pool_cap=1500, walks=2)
    assert "one class" not in instructions_for(prepared, "prose", 10)
