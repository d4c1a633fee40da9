"""LightGBM and CatBoost, against their own predictions on the user's own frame."""

import pickle
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from catboost import train as train_catboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sps_reference import SpsError
from sps_reference.own.loading import load_model
from tests.sps_reference.own_models import (
    MIXED,
    NUMBERS,
    assert_same_risks,
    auditor,
    cohort,
    fitted,
    refitted_risks,
)

CODED = ["ward", "grade"]
SMALL = {"min_data_in_leaf": 5, "min_data_per_group": 5, "cat_smooth": 1, "verbose": -1, "num_threads": 1}


@pytest.fixture
def audit(tmp_path, monkeypatch):
    return auditor(tmp_path, monkeypatch)


def light(**more):
    return lightgbm.LGBMClassifier(n_estimators=8, **SMALL, **more)


def cat(**more):
    return CatBoostClassifier(
        iterations=30, depth=4, thread_count=1, allow_writing_files=False, verbose=0, **more
    )


def behind_a_scaler(model):
    columns = make_column_transformer(
        (StandardScaler(), NUMBERS), remainder="passthrough", verbose_feature_names_out=False
    )
    return make_pipeline(columns.set_output(transform="pandas"), model)


def features(table, **types):
    return table.drop(columns="died").astype(types)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("form", ["estimator", "pipeline", "calibrated", "booster", "native", "windows"])
def test_lightgbm_with_an_integer_category_and_a_space_in_a_name(audit, tmp_path, form, gaps):
    train, test = cohort(MIXED, gaps)
    if form != "pipeline":
        train, test = (table.rename(columns={"pulse": "Heart Rate"}) for table in (train, test))
    types = {"ward": "category", "grade": pd.CategoricalDtype([30, 10, 20])}
    wrap = {"pipeline": behind_a_scaler, "calibrated": lambda model: CalibratedClassifierCV(model, cv=2)}
    model = wrap.get(form, lambda model: model)(light()).fit(features(train, **types), train.died)
    options = {"fixed": "pulse" if form == "pipeline" else "Heart Rate"}
    if form in ("native", "windows"):
        options["model_file"] = tmp_path / "model.txt"
        options["model_file"].write_text(
            model.booster_.model_to_string(), newline="\r\n" * (form == "windows")
        )
    prepared = audit(model.booster_ if form == "booster" else model, train, test, **options)
    expected = model.predict_proba(features(test, **types))[:, 1]
    assert (prepared.categorical, len(prepared.fixed)) == (("ward", "grade"), 1)
    assert_same_risks(prepared, expected)
    assert refitted_risks(prepared) == pytest.approx(expected)
    assert b"sps_reference" not in prepared.files["model.pkl"].read_bytes()


def test_lightgbm_with_an_ordered_category_and_codes_that_were_named_to_fit(audit):
    train, test = (table.assign(unit=table.index % 3) for table in cohort(["grade", "pulse", "ward"]))
    types = {"grade": pd.CategoricalDtype([10, 20, 30], ordered=True), "ward": "category"}
    model = light().fit(features(train, **types), train.died, categorical_feature=["ward", "unit"])
    prepared = audit(model, train, test)
    assert prepared.categorical == ("grade", "ward", "unit")
    assert_same_risks(prepared, model.predict_proba(features(test, **types))[:, 1])


def test_lightgbm_on_arrays_is_refitted_with_its_categories(audit):
    train, test = cohort([*NUMBERS, "grade"])
    train, test = (table.assign(grade=table.grade.replace(20, 5)) for table in (train, test))
    model = light().fit(features(train).to_numpy(), train.died, categorical_feature=[3])
    prepared, expected = audit(model, train, test), model.predict_proba(features(test).to_numpy())[:, 1]
    assert (prepared.categorical, prepared.takes_frames) == (("grade",), False)
    assert_same_risks(prepared, expected)
    assert refitted_risks(prepared) == pytest.approx(expected)


def test_a_category_that_lightgbm_does_not_know_is_pointed_out(audit):
    train, test = cohort(["pulse", "ward"])
    test.loc[2, "ward"] = "burns"
    model = light().fit(features(train, ward="category"), train.died)
    prepared = audit(model, train, test)
    assert_same_risks(prepared, model.predict_proba(features(test, ward="category"))[:, 1])
    assert any("not fitted on, in data row 3" in warning for warning in prepared.details["warnings"])


def test_lightgbm_beside_a_model_that_keeps_the_spaces_in_names(audit):
    train, test = (table.rename(columns={"pulse": "Heart Rate"}) for table in cohort())
    model = fitted(VotingClassifier([("a", light()), ("b", LogisticRegression())], voting="soft"), train)
    assert_same_risks(audit(model, train, test), model.predict_proba(features(test))[:, 1])


@pytest.mark.parametrize("form", ["estimator", "pipeline", "arrays", "general", "cbm", "json"])
def test_catboost_with_text_and_integer_categories(audit, tmp_path, form):
    train, test = cohort(MIXED)
    train["lactate"] = train.lactate.mask(train.index % 7 == 0)
    rows, given = (
        features(table).to_numpy() if form == "arrays" else features(table) for table in (train, test)
    )
    model = saved = cat(cat_features=CODED) if form == "pipeline" else cat()
    if form == "pipeline":
        model = saved = behind_a_scaler(model).fit(rows, train.died)
    else:
        model.fit(rows, train.died, cat_features=[1, 3])
    options = {}
    if form == "general":
        saved = train_catboost(
            Pool(rows, train.died, [1, 3]), model.get_params() | {"loss_function": "Logloss"}
        )
    elif form in ("cbm", "json"):
        options["model_file"] = tmp_path / f"model.{form}"
        model.save_model(options["model_file"], format=form)
    prepared, expected = audit(saved, train, test, **options), model.predict_proba(given)[:, 1]
    if form == "json":  # which rounds the model
        expected = cat().load_model(options["model_file"], format="json").predict_proba(given)[:, 1]
    elif form == "general":
        expected = saved.predict(given, prediction_type="Probability")[:, 1]
    assert prepared.categorical == ("ward", "grade")
    assert_same_risks(prepared, expected)
    assert refitted_risks(prepared) == pytest.approx(expected)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda grade: grade.map("{:03d}".format),
        lambda grade: grade.mask(grade == 30).map(str),
        lambda grade: grade.map({10: "NA", 20: "low", 30: "high"}),
        lambda grade: grade > 20,
        lambda grade: (grade > 20).map(str),
    ],
    ids=["leading zeros", "floats and nan as text", "NA", "booleans", "booleans as text"],
)
def test_catboost_gets_categories_as_it_learnt_them(audit, spelled):
    train, test = (table.assign(grade=spelled(table.grade)) for table in cohort(MIXED))
    model = fitted(cat(cat_features=CODED), train)
    assert model.get_feature_importance()[3] > 0
    assert_same_risks(audit(model, train, test), model.predict_proba(features(test))[:, 1])


def test_a_gap_that_catboost_refuses_is_named(audit):
    train, test = cohort(MIXED)
    model = fitted(cat(cat_features=CODED), train)
    with pytest.raises(SpsError, match=r"^test.csv: column 'grade' is missing in data row 4, [^;]*$"):
        audit(model, train, test.assign(grade=test.grade.mask(test.index == 3)))


def test_catboost_writes_and_prints_nothing(audit, tmp_path, monkeypatch, capfd):
    train, test = cohort()
    for name in ("theirs", "ours"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "theirs")
    model = fitted(CatBoostClassifier(iterations=3, thread_count=1), train)
    assert capfd.readouterr().out and (tmp_path / "theirs" / "catboost_info").exists()
    monkeypatch.chdir(tmp_path / "ours")
    refitted_risks(audit(model, train, test))
    assert not capfd.readouterr().out and not list((tmp_path / "ours").iterdir())


def test_a_booster_that_cannot_be_audited_is_explained(tmp_path):
    train, _ = cohort()
    text = fitted(light(), train).booster_.model_to_string()
    (tmp_path / "cut.txt").write_text(text[: len(text) // 4])
    (tmp_path / "dump.json").write_text(str(fitted(light(), train).booster_.dump_model()).replace("'", '"'))
    fitted(lightgbm.LGBMRegressor(n_estimators=1, **SMALL), train).booster_.save_model(tmp_path / "mean.txt")
    fitted(CatBoostRegressor(**cat().get_params()), train).save_model(tmp_path / "mean.cbm")
    causes = {
        "cut.txt": "incomplete",
        "dump.json": "save_model",
        "mean.txt": "regression",
        "mean.cbm": "RMSE",
    }
    for name, cause in causes.items():
        with pytest.raises(SpsError, match=cause):
            load_model(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "extra"),
    [
        (b"clightgbm\nLGBMClassifier\n.", "lightgbm"),
        (b"tree\nobjective=binary\nend of trees", "lightgbm"),
        (b"ccatboost\nCatBoostClassifier\n.", "catboost"),
        (b"CBM1", "catboost"),
        (b"\x08\x07", "onnx"),
    ],
)
def test_a_missing_library_names_its_extra(tmp_path, monkeypatch, content, extra):
    for library in ("lightgbm", "catboost", "onnxruntime"):
        monkeypatch.setitem(sys.modules, library, None)
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(SpsError, match=rf"clinsec-tui\[{extra}\]"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("suffix", [".txt", ".cbm", ".onnx"])
def test_a_pickle_under_the_name_of_a_native_file_is_not_loaded(tmp_path, suffix):
    (tmp_path / f"m{suffix}").write_bytes(pickle.dumps(LogisticRegression().fit(np.eye(2), [0, 1])))
    with pytest.raises(SpsError, match=f"not that of a {suffix} file"):
        load_model(tmp_path / f"m{suffix}")
