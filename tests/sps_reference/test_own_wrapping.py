"""Many classes, wrappers, dropped columns and headers in another case."""

import pickle

import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from sps_reference import SpsError
from tests.sps_reference.own_models import (
    MIXED,
    NUMBERS,
    assert_same_risks,
    auditor,
    cohort,
    encoding_pipeline,
    fitted,
    refitted_risks,
    subject_of,
)

TRAIN, TEST = cohort(MIXED)
PLACES = {0: "home", 1: "ward", 2: "icu"}


@pytest.fixture
def audit(tmp_path, monkeypatch):
    return auditor(tmp_path, monkeypatch)


def users_estimator(written):
    model = getattr(written, "all_classes", written)
    return getattr(model, "named_steps", {}).get("users_estimator", model)


def three_classes(columns=NUMBERS, words=None):
    tables = [table.assign(died=table.died + (table.pulse > 0)) for table in cohort(columns)]
    return [table.assign(died=table.died.map(words)) for table in tables] if words else tables


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(8, random_state=0),
        XGBClassifier(n_estimators=4, n_jobs=1),
        LGBMClassifier(n_estimators=4, objective="multiclass", num_class=3, verbose=-1, n_jobs=1),
        CatBoostClassifier(iterations=8, thread_count=1, allow_writing_files=False, verbose=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_class_against_the_rest(audit, model):
    train, test = three_classes()
    prepared = audit(fitted(model, train), train, test, positive=2)
    assert_same_risks(prepared, model.predict_proba(test[NUMBERS])[:, 2].tolist())
    subject = subject_of(prepared)
    assert subject.test.labels.tolist() == (test.died == 2).tolist()
    assert type(users_estimator(subject.model.model)) is type(model)
    assert roc_auc_score(test.died == 2, refitted_risks(prepared)) > 0.8
    assert b"sps_reference" not in prepared.files["model.pkl"].read_bytes()


@pytest.mark.parametrize(
    ("in_model", "in_tables", "options", "column"),
    [
        (PLACES, PLACES, {"positive": "ICU"}, 1),
        (None, PLACES, {"positive": "icu", "positive_class": 2}, 2),
        (PLACES, {0: 0, 1: 0, 2: 1}, {"positive": "icu"}, 1),
    ],
)
def test_the_names_of_many_classes(audit, in_model, in_tables, options, column):
    model = fitted(encoding_pipeline(), three_classes(MIXED, in_model)[0])
    prepared = audit(model, *three_classes(MIXED, in_tables), **options)
    assert_same_risks(prepared, model.predict_proba(TEST)[:, column])
    assert subject_of(prepared).test.labels.tolist() == (three_classes()[1].died == 2).tolist()


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        (PLACES, {}, "3 classes, 'home', 'icu', 'ward'; name the one .* --positive"),
        (PLACES, {"positive": "morgue"}, "not 'morgue'"),
        (PLACES | {0: "Hme"}, {"positive": "icu"}, "correct the labels"),
        (None, {"positive": 2}, "--positive-class"),
        (PLACES, {"positive": "icu", "label": "age"}, "the model has 3; check --label"),
    ],
)
def test_a_mistake_about_many_classes(audit, words, options, message):
    model = fitted(LogisticRegression(), three_classes(words=PLACES)[0])
    with pytest.raises(SpsError, match=message):
        audit(model, *three_classes(words=words), **options)


WRAPPERS = {
    "fixed": lambda model, train: fitted(FixedThresholdClassifier(model, threshold=0.1), train),
    "fixed, not refitted": lambda model, train: FixedThresholdClassifier(fitted(model, train)),
    "tuned": lambda model, train: fitted(TunedThresholdClassifierCV(model, cv=2, thresholds=3), train),
    "frozen": lambda model, train: FrozenEstimator(fitted(model, train)),
    "search": lambda model, train: fitted(GridSearchCV(model, {}, cv=2), train),
    "calibrated": lambda model, train: fitted(
        CalibratedClassifierCV(FrozenEstimator(fitted(model, train)), cv=2), train
    ),
}


def with_records(table):
    numbers = table.index + 1000 * len(table)  # none is in both tables
    return table.assign(name=[f"Patient {number}" for number in numbers], record=numbers + 770000)


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_wrapper_hides_no_column_and_no_category(audit, wrap):
    train, test = with_records(TRAIN), with_records(TEST)
    model = wrap(encoding_pipeline(), train)
    prepared = audit(model, train.iloc[:, ::-1], test)
    assert prepared.categorical == ("ward", "grade")
    assert prepared.files["test.csv"].read_text().startswith(f"died,{','.join(MIXED)}\n")
    assert_same_risks(prepared, model.predict_proba(test.drop(columns="died"))[:, 1])
    assert type(users_estimator(subject_of(prepared).model.model)) is type(model)


@pytest.mark.parametrize("form", ["names", "types", "arrays", "with the label"])
def test_columns_that_a_pipeline_drops_are_not_written(audit, form):
    train, test = (with_records(table)[["name", *NUMBERS, "record", "died"]] for table in (TRAIN, TEST))
    picked = {"types": make_column_selector(dtype_include=float), "arrays": [1, 2, 3]}.get(form, NUMBERS)
    if form == "types":
        train, test = train.drop(columns="record"), test.drop(columns="record")
    rows, given = (
        table if form == "with the label" else table.drop(columns="died") for table in (train, test)
    )
    if form == "arrays":
        rows, given = rows.to_numpy(), given.to_numpy()
    model = make_pipeline(make_column_transformer((StandardScaler(), picked)), LogisticRegression())
    prepared = audit(model.fit(rows, train.died), train, test.drop(columns="name"))
    for path in prepared.files.values():
        assert b"Patient" not in path.read_bytes() and b"7700" not in path.read_bytes()
    expected = model.predict_proba(given)[:, 1]
    assert_same_risks(prepared, expected)
    assert refitted_risks(prepared) == pytest.approx(expected)


def reading(*names):
    return make_pipeline(make_column_transformer(("passthrough", list(names))), LogisticRegression())


@pytest.mark.parametrize(
    ("ensemble", "header"),
    [
        (lambda members: VotingClassifier(members, voting="soft"), "died,pulse,age\n"),
        (lambda members: StackingClassifier(members, cv=2, passthrough=True), "died,pulse,lactate,age\n"),
    ],
    ids=["votes", "stack"],
)
def test_a_column_that_any_member_reads_is_kept(audit, ensemble, header):
    train, test = cohort()
    model = fitted(ensemble([("a", reading("pulse")), ("b", reading("age"))]), train)
    prepared = audit(model, train, test)
    assert prepared.files["train.csv"].read_text().startswith(header)
    assert_same_risks(prepared, model.predict_proba(test[NUMBERS])[:, 1])


def test_a_model_that_reads_the_label_is_refused(audit):
    with pytest.raises(SpsError, match="takes the label 'died' as a feature"):
        audit(reading("pulse", "died").fit(TRAIN, TRAIN.died), TRAIN, TEST)


def test_headers_in_upper_case_change_nothing(audit):
    columns = make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough")
    model = fitted(make_pipeline(columns, LogisticRegression()), TRAIN)
    usual = audit(model, TRAIN, TEST, fixed="age", categorical="grade")
    upper = [table.rename(columns=str.upper) for table in (TRAIN, TEST)]
    for label in ("died", "DIED"):
        prepared = audit(model, upper[0], TEST, label=label, fixed="AGE", categorical="Grade,WARD")
        assert (prepared.reference, prepared.fixed) == (usual.reference, ("age",))
    assert pickle.loads(prepared.files["model.pkl"].read_bytes()).feature_names_in_.tolist() == MIXED


def test_a_header_that_could_be_either_of_two_is_an_error(audit):
    train, test = cohort()
    model = fitted(LogisticRegression(), train)
    with pytest.raises(SpsError, match=r"test.csv: 'age' could be column 'AGE' or 'Age'"):
        audit(model, train, test.rename(columns={"age": "AGE"}).assign(Age=1))
    with pytest.raises(SpsError, match=r"test.csv: 'died' could be column 'DIED' or 'Died'"):
        audit(model, train, test.rename(columns={"died": "DIED"}).assign(Died=1))
    both = train.rename(columns={"lactate": "AGE"})
    with pytest.raises(SpsError, match=r"test.csv: column 'age' could be the model's 'AGE' or its 'age'"):
        audit(fitted(LogisticRegression(), both), both, test)
    with pytest.raises(SpsError, match=r"--fixed: 'Age' could be column 'AGE' or 'age'"):
        audit(fitted(LogisticRegression(), both), both, test.rename(columns={"lactate": "AGE"}), fixed="Age")
