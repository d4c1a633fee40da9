"""Models from another scikit-learn. Each is made here, and given the state that the other version stores."""

import gzip
import pickle

import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sps_reference import SpsError
from sps_reference.own import versions
from tests.sps_reference.own_models import NUMBERS, assert_same_risks, auditor, cohort, fitted, refitted_risks

TRAIN, TEST = cohort()
ACROSS_1_10 = "1.10.0" if sklearn.__version__.startswith(("1.8.", "1.9.")) else "1.9.0"


def pickled_by(version, model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", version)
        return pickle.dumps(model)


@pytest.fixture
def audit(tmp_path, monkeypatch):
    run = auditor(tmp_path, monkeypatch)

    def audit(content):
        (tmp_path / "old.pkl").write_bytes(content)
        return run(None, TRAIN, TEST, model_file=tmp_path / "old.pkl")

    return audit


def having(model, **attributes):
    vars(fitted(model, TRAIN)).update(attributes)
    return model


def forest_of_counts():
    model = fitted(RandomForestClassifier(2), TRAIN)
    for tree in model.estimators_:
        tree.tree_.value[:] *= tree.tree_.weighted_n_node_samples[:, None, None]
    return model


def imputer_without_its_state():
    model = fitted(make_pipeline(SimpleImputer(), LogisticRegression()), TRAIN)
    del model[0]._fill_dtype
    return model


def calibrated(model, method):
    return fitted(CalibratedClassifierCV(model, method=method, cv=2), TRAIN)


@pytest.mark.parametrize(
    ("version", "make", "cause"),
    [
        ("1.3.2", forest_of_counts, "counts are read as fractions; refit it"),
        ("1.5.2", lambda: having(AdaBoostClassifier(n_estimators=2), algorithm="SAMME.R"), "SAMME.R"),
        ("1.6.1", lambda: having(LogisticRegression(), multi_class="multinomial"), "multi_class"),
        ("1.7.2", imputer_without_its_state, "no attribute '_fill_dtype'"),
        (ACROSS_1_10, lambda: calibrated(GaussianNB(), "sigmoid"), "calibrator.* install scikit-learn=="),
        (ACROSS_1_10, lambda: calibrated(LogisticRegression(), "isotonic"), "calibrator"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_would_predict_differently_is_refused(audit, version, make, cause):
    with pytest.raises(SpsError, match=f"scikit-learn {version}, and under {sklearn.__version__} .*{cause}"):
        audit(pickled_by(version, make()))


@pytest.mark.parametrize(
    ("model", "method"),
    [(LogisticRegression(), "sigmoid"), (GaussianNB(), "isotonic"), (LinearSVC(), "sigmoid")],
)
def test_a_calibrator_whose_scores_did_not_change_passes(audit, model, method):
    warnings = audit(pickled_by(ACROSS_1_10, calibrated(model, method))).details["warnings"]
    assert any(
        "passed these tests" in each and "sum to 1 and agree with predict" in each for each in warnings
    )


def test_a_model_that_lacks_a_newer_parameter_is_audited_and_can_be_refitted(audit):
    model = fitted(make_pipeline(StandardScaler(), LogisticRegression()), TRAIN)
    expected = model.predict_proba(TEST[NUMBERS])[:, 1]
    del model.transform_input
    prepared = audit(pickled_by("1.5.2", model))
    assert_same_risks(prepared, expected)
    assert refitted_risks(prepared) == pytest.approx(expected)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_model_that_does_not_load_names_the_versions(audit, pack):
    content = pickled_by("1.6.1", fitted(LogisticRegression(), TRAIN)).replace(b"._logistic", b"._vanished")
    with pytest.raises(SpsError, match=r"saved with scikit-learn 1.6.1, .* does not load .* ONNX"):
        audit(pack(content))


@pytest.mark.parametrize(
    ("method", "change", "cause"),
    [
        ("predict_proba", lambda found: found / 2, "sum to 1"),
        ("predict", lambda found: 1 - found, "disagrees"),
    ],
)
def test_predictions_that_do_not_hold_together_are_refused(method, change, cause):
    model = fitted(LogisticRegression(), TRAIN)
    own = getattr(model, method)
    setattr(model, method, lambda rows: change(own(rows)))
    with pytest.raises(SpsError, match=cause):
        versions.check_predictions(model, TEST[NUMBERS], "1.7.2")
