"""Each check on small models whose faults are known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from sps_reference import Reference
from sps_reference.audit import audit
from sps_reference.checks import (
    CHECK_IDS,
    attack,
    loss,
    ranking,
    skill,
    stability,
    walks,
    weights,
)
from sps_reference.checks.running import run_checks
from sps_reference.components import membership
from sps_reference.datasets import Table
from sps_reference.score import COMPONENTS
from sps_reference.settings import Settings
from sps_reference.subject import Subject

PERFECT = Reference.from_components(dict.fromkeys(COMPONENTS, 1.0))


class Rule:
    def __init__(self, risk):
        self.risk = risk

    def predict_proba(self, rows):
        risks = self.risk(rows).astype(float)
        return np.column_stack([1 - risks, risks])


TRUTH = Rule(lambda rows: expit(2 * np.nan_to_num(rows[:, 0])))


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(membership, "TREES", 3)


def cohort(model=TRUTH, train=300, test=300, **settings):
    generator = np.random.default_rng(1)
    rows = generator.normal(size=(train + test, 3))
    table = Table(("a", "b", "c"), rows, (generator.random(len(rows)) < TRUTH.risk(rows)).astype(int))
    halves = np.split(np.arange(len(rows)), [train])
    return Subject(model, *map(table.take, halves), Settings(**settings))


def checked(subject):
    found = audit(subject)
    checks, details = run_checks(subject, found)
    assert [check["id"] for check in checks] == list(CHECK_IDS)
    assert len(json.dumps([checks, details], allow_nan=False)) < 7000
    return found.reference, {check["id"]: check for check in checks}, details


def test_areas_equal_scikit_learns_with_ties_and_their_interval_has_the_known_width():
    generator = np.random.default_rng(0)
    labels = np.repeat([0, 1], [600, 200])
    scores = np.round(generator.random(800), 1)
    roc, precision = ranking.areas(labels, scores, 0)
    assert roc.value == round(roc_auc_score(labels, scores), 4)
    assert precision.value == round(average_precision_score(labels, scores), 4)
    assert roc.high - roc.low == pytest.approx(2 * 1.96 * np.sqrt(801 / (12 * 600 * 200)), rel=0.15)


def test_sensitivity_and_specificity_have_wilson_intervals():
    risks, labels = np.repeat([0.9, 0.1, 0.1], [8, 2, 10]), np.repeat([1, 0], 10)
    table = Table(("a",), risks[:, None], labels)
    found = skill.no_skill(Subject(Rule(lambda rows: rows[:, 0]), table, table), PERFECT).drawn["performance"]
    assert found.sensitivity == ranking.estimate(0.8, 0.4902, 0.9433)
    assert found.specificity == ranking.estimate(1, 0.7225, 1)


def test_a_constant_predictor_fails_no_skill_at_sps_100():
    subject = cohort()
    prevalence = subject.test.labels.mean()
    reference, checks, _ = checked(replace(subject, model=Rule(lambda rows: np.full(len(rows), prevalence))))
    assert (reference.sps, checks["no-skill"]["passed"], checks["no-skill"]["value"]) == (100, False, 0.5)
    assert "SPS 100.00 and PRODUCTION are no reason" in checks["no-skill"]["message"]
    assert "one class for every test row" in checks["boundary-saturated"]["message"]


def test_a_sound_model_on_58000_rows_fails_nothing_and_is_asked_about_few_of_them():
    asked = []
    subject = cohort(Rule(lambda rows: asked.append(len(rows)) or TRUTH.risk(rows)), 58_000, 12_000)
    _, checks, details = checked(subject)
    assert [checks[name]["passed"] for name in CHECK_IDS[:6]] == [True, True, None, True, True, True]
    assert "z-scores" in checks["impossible-values"]["message"]
    assert sum(each["rows"] for each in details["reliability"]["bins"]) == 12_000
    assert len(asked) < 40
    assert max(asked) <= 20_000


def test_a_model_that_remembers_its_rows_fails_the_loss_attack():
    subject = cohort()
    memory = KNeighborsClassifier(25, weights="distance").fit(subject.train.features, subject.train.labels)
    found = loss.loss_attack(replace(subject, model=memory), PERFECT)
    assert (found.passed, "gives away" in found.message) == (False, True)
    assert found.value > 0.95


def test_a_few_remembered_rows_fail_the_loss_attack_although_its_auroc_is_low():
    subject = cohort(test=1000)
    known = dict(zip(subject.train.features[:30, 1], subject.train.labels[:30], strict=True))
    model = Rule(lambda rows: np.array([known.get(b, 0.5) for b in rows[:, 1]]))
    found = loss.loss_attack(replace(subject, model=model), PERFECT)
    assert found.passed is False
    assert (found.value, found.figures["tpr_at_1pct_fpr"]) == pytest.approx((0.55, 0.1), abs=0.005)


def test_an_empty_bin_that_hides_the_error_fails_ece_weights():
    table = Table(("a",), np.array([[0.05], [0.95]]), np.array([0, 0]))
    reference = Reference.from_components(PERFECT.components | {"calibration_ece": 0.4})
    found = weights.ece_weights(Subject(Rule(lambda rows: rows[:, 0]), table, table), reference)
    assert (found.passed, found.value, found.figures["sps"]) == (False, pytest.approx(0.5), 80)


def test_stability_narrows_with_more_rows_and_counts_changes_against_the_verdict():
    small, large = cohort(test=40), cohort(test=3000)
    reference = audit(large).reference
    wide, narrow = (stability.verdict_stability(each, reference) for each in (small, large))
    assert narrow.figures["low"] < reference.sps < narrow.figures["high"]
    assert wide.figures["high"] - wide.figures["low"] > narrow.figures["high"] - narrow.figures["low"]
    assert stability.verdict_stability(large, reference) == narrow
    other = stability.verdict_stability(large, replace(reference, verdict="NOT RECOMMENDED"))
    assert (other.passed, other.value) == (False, 1)


def test_no_check_moves_a_fixed_or_categorical_value_or_fills_a_gap():
    subject, seen = cohort(Rule(lambda rows: seen.append(rows) or TRUTH.risk(rows))), []
    for table in (subject.train, subject.test):
        table.features[:, 0] = np.where(np.arange(300) % 5, np.abs(table.features[:, 0]), np.nan)
        table.features[:, 1] = np.arange(300) % 7
        table.features[:, 2] = np.where(np.arange(300) % 5, 0.3, 0.7)
    _, checks, _ = checked(replace(subject, categorical=("b",), fixed=("c",)))
    assert None not in [check["passed"] for check in checks.values()]
    rows = np.vstack(seen)
    assert (set(rows[:, 1]), set(rows[:, 2])) == (set(range(7)), {0.3, 0.7})
    assert (np.isnan(rows[:, 0]) == (rows[:, 2] == 0.7)).all()


@pytest.mark.parametrize("subject", [replace(cohort(), fixed=("a", "b", "c")), cohort(epsilon=0.0)])
def test_an_attack_that_moves_nothing_is_not_judged(subject):
    for check in (attack.two_sided_attack, attack.impossible_values):
        assert check(subject, PERFECT)[:2] == (None, None)


def test_steps_in_deviations_do_not_depend_on_units():
    subject = cohort(max_steps=3, step_size=1.0)
    train, test = (replace(table, features=table.features * 1024) for table in (subject.train, subject.test))
    large = replace(subject, model=Rule(lambda rows: TRUTH.risk(rows / 1024)), train=train, test=test)
    near, far = (walks.boundary_saturated(each, PERFECT) for each in (subject, large))
    assert (near.passed, far.passed) == (True, False)
    assert near.figures["score_in_deviations"] == far.figures["score_in_deviations"]
    assert far.drawn["steps_to_flip"].labels() == ["1–1", "2–2", "3–3", "never"]
    assert sum(each.deviations for each in far.drawn["steps_to_flip"].bins) == 50


def test_a_model_that_refuses_a_checks_rows_costs_that_check_only():
    def risk(rows):
        if np.abs(rows[:, 0]).max() > 15:
            raise ValueError(f"out of range: {rows[0]}")
        return TRUTH.risk(rows)

    _, checks, _ = checked(cohort(Rule(risk), epsilon=10.0))
    assert (checks["two-sided-attack"]["passed"], checks["no-skill"]["passed"]) == (None, True)
    assert "out of range" not in checks["two-sided-attack"]["message"]
