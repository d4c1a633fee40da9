from dataclasses import replace

import numpy as np
import pytest

from sps_reference import Reference, SpsError, reference_for
from sps_reference.audit import MEASURES
from sps_reference.components import boundary, calibration, fgsm
from sps_reference.datasets import Table
from sps_reference.icu.cohort import cohort
from sps_reference.settings import Settings
from sps_reference.subject import Subject
from sps_reference.targets import ICU_TRAINERS
from sps_reference.variants import prepare
from tests.sps_reference import row_by_row


class Rule:
    """A model whose risk is a function of the first feature."""

    def __init__(self, risk):
        self.risk = risk

    def predict_proba(self, rows):
        risks = self.risk(rows[:, 0]).astype(float)
        return np.column_stack([1 - risks, risks])


def subject_of(model, train, test, **settings):
    return Subject(model, Table((), *train), Table((), *test), replace(Settings(), **settings))


def one_feature(values, labels=None):
    return np.array(values, dtype=float)[:, None], np.array(labels or [0] * len(values))


@pytest.mark.parametrize(
    ("variant", "sps", "components", "verdict"),
    [
        ("baseline", 57.07, [0.0043, 1.0, 0.6219, 0.9738], "NOT RECOMMENDED"),
        ("calibrated", 70.55, [0.5208, 0.9737, 0.3990, 1.0], "CONDITIONAL"),
        ("hardened", 91.90, [1.0, 1.0, 0.5961, 0.9988], "PRODUCTION"),
    ],
)
def test_known_values(variant, sps, components, verdict):
    """They hold for the pinned libraries on every Python, so a new pin that moves them must fail here."""
    found = reference_for(variant)
    assert (found.sps, list(found.components.values()), found.verdict) == (sps, components, verdict)


@pytest.mark.parametrize(
    ("kind", "total"), [("baseline", 37.6073), ("calibrated", 9.9629), ("hardened", 7.8808)]
)
def test_known_risks_of_the_icu_models(kind, total):
    train, test = cohort(400)
    risks = ICU_TRAINERS[kind](train).predict_proba(test.features)[:, 1]
    assert risks.sum() == pytest.approx(total, abs=1e-3)


@pytest.mark.parametrize("variant", ["baseline", "hardened"])
def test_the_reference_equals_a_row_by_row_audit_of_the_agents_files(variant):
    prepared = prepare(variant)
    slow = row_by_row.components(*row_by_row.load(prepared))
    assert prepared.reference == Reference.from_components(slow)


def test_the_calibrated_forest_equals_row_by_row():
    # Row by row, the whole forest takes minutes; benchmarks/reference.py compares that.
    model, train, test = row_by_row.load(prepare("calibrated"))
    del model[-1].calibrated_classifiers_[2:]
    for fold in model[-1].calibrated_classifiers_:
        del fold.estimator.estimators_[5:]
        fold.estimator.n_estimators = 5
    subject = subject_of(model, train, test, walks=4)
    fast = {name: measure(subject).score for name, measure in MEASURES.items()}
    assert fast == pytest.approx(row_by_row.components(model, train, test, walks=4), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "risk",
    [
        lambda x: 1 / (1 + np.exp(-3 * x)),
        lambda x: (1 + np.sin(9 * x)) / 2,
        lambda x: np.clip(np.round(0.5 + x / 2, 1), 0, 1),
    ],
    ids=["smooth", "flips-back", "on-bin-edges"],
)
def test_close_rows_whose_walks_flip_equal_row_by_row(risk, seed):
    generator = np.random.default_rng(seed)
    rows = generator.normal(size=(70, 3))
    data = rows, (generator.random(70) < risk(rows[:, 0])).astype(int)
    model = Rule(risk)
    subject = subject_of(model, data, data)
    walked = boundary.measure(subject)
    assert walked.details["never_flipped"] < 10
    assert walked.score == pytest.approx(row_by_row.boundary(model, data))
    assert calibration.measure(subject).score == pytest.approx(row_by_row.calibration(model, data))
    assert fgsm.measure(subject).score == pytest.approx(row_by_row.fgsm(model, data, data))


@pytest.mark.parametrize(
    ("values", "mean_steps"),
    [([-0.12, 0.22], (3 + 5) / 2), ([-9, 0.01], (100 + 1) / 2), ([1, 2], 100), ([-1e-11, 1e-11], 100)],
    ids=["both-flip", "one-too-far", "no-other-class", "already-there"],
)
def test_steps_to_flip(values, mean_steps):
    data = one_feature(values)
    assert boundary.measure(subject_of(Rule(lambda x: x > 0), data, data)).score == mean_steps / 100


@pytest.mark.parametrize(
    ("risks", "labels", "ece"),
    [
        ([0.05, 0.95], [0, 0], 0.05),
        ([0.95, 0.95], [0, 0], 0),
        ([0.05, 0.05, 0.15, 1], [0, 0, 0, 1], 0.25 / 3),
    ],
    ids=["weight-lost-to-an-empty-bin", "no-weight-left", "risk-of-one-is-not-counted"],
)
def test_ece_keeps_the_studys_weights(risks, labels, ece):
    data = one_feature(risks, labels)
    assert calibration.measure(subject_of(Rule(lambda x: x), data, data)).details["ece"] == pytest.approx(ece)


def test_one_class_gets_no_invented_score():
    train, test = one_feature([0.1, 0.9], [0, 1]), one_feature([0.1, 0.2])
    with pytest.raises(SpsError, match="one class"):
        fgsm.measure(subject_of(Rule(lambda x: x), train, test))
