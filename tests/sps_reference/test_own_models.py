import pickle

import joblib
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBClassifier, XGBRegressor

from sps_reference import SpsError
from sps_reference.own.loading import load_model
from tests.sps_reference.own_models import (
    NUMBERS,
    agents_risks,
    auditor,
    cohort,
    fitted,
)

TRAIN, TEST = cohort()
MODEL = fitted(LogisticRegression(), TRAIN)
ON_ARRAYS = LogisticRegression().fit(TRAIN[NUMBERS].to_numpy(), TRAIN.died)
WORDS = {0: "survived", 1: "died"}


@pytest.fixture
def audit(tmp_path, monkeypatch):
    return auditor(tmp_path, monkeypatch)


def relabelled(words):
    return [table.assign(died=table.died.map(words)) for table in (TRAIN, TEST)]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("m.joblib", lambda model, path: joblib.dump(model, path, compress=3)),
        ("m.pkl.xz", joblib.dump),
        ("m.skops", skops.io.dump),
        ("m.json", XGBClassifier.save_model),
        ("m.ubj", lambda model, path: model.get_booster().save_model(path)),
        ("booster.pkl", lambda model, path: joblib.dump(model.get_booster(), path)),
    ],
)
def test_every_format_gives_the_agent_the_same_model(audit, tmp_path, name, write):
    model = fitted(XGBClassifier(n_estimators=5, n_jobs=1), TRAIN)
    write(model, tmp_path / name)
    prepared = audit(None, TRAIN, TEST, model_file=tmp_path / name)
    assert agents_risks(prepared) == pytest.approx(model.predict_proba(TEST[NUMBERS])[:, 1])


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(make_column_transformer((SimpleImputer(), NUMBERS)), LogisticRegression()),
        CalibratedClassifierCV(RandomForestClassifier(2), cv=2),
        HistGradientBoostingClassifier(max_iter=2),
    ],
    ids=["pipeline", "calibrated forest", "boosting"],
)
def test_ordinary_skops_files_need_no_more_trust(tmp_path, model):
    skops.io.dump(fitted(model, TRAIN), tmp_path / "m.skops")
    assert type(load_model(tmp_path / "m.skops").model) is type(model)


def doubled(rows):
    return 2 * rows


def test_skops_loads_other_code_only_when_told(tmp_path):
    model = fitted(make_pipeline(FunctionTransformer(doubled), LogisticRegression()), TRAIN)
    skops.io.dump(model, tmp_path / "m.skops")
    with pytest.raises(SpsError, match=r"--trust \S+doubled$"):
        load_model(tmp_path / "m.skops")
    assert load_model(tmp_path / "m.skops", [f"{__name__}.doubled"]).model[0].func is doubled


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.pkl", b"", "empty"),
        ("m.pkl", pickle.dumps(MODEL)[:100], "whole pickle"),
        ("m.pkl", b"cabsent_library\nModel\n.", "module absent_library"),
        ("m.pkl", b"c__main__\nAbsentModel\n.", "training script"),
        ("m.pkl", pickle.dumps({"model": MODEL}), "a dict, which has no predict_proba"),
        ("m.pkl", pickle.dumps(fitted(LinearRegression(), TRAIN)), "no predict_proba"),
        ("m.pkl", pickle.dumps(make_pipeline(LinearRegression())), "a LinearRegression.* a regressor"),
        ("m.csv", b"pulse,died\n1,0\n", "it is a table"),
        ("m.json", b'{"weights": []}', "XGBoost"),
        ("m.json", fitted(XGBRegressor(n_estimators=1), TRAIN).get_booster().save_raw(), "reg:squarederror"),
        ("m.skops", pickle.dumps(MODEL), "not that of a .skops file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unloadable_model_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SpsError, match=f"^cannot load the model {name}: .*{message}"):
        load_model(tmp_path / name)


@pytest.mark.parametrize(
    ("in_model", "in_tables", "options", "index"),
    [
        (WORDS, WORDS, {"positive": "Died"}, 0),
        ({0: False, 1: True}, {0: False, 1: True}, {}, 1),
        ({0: 2, 1: 1}, {0: 2.0, 1: 1.0}, {"positive": 1}, 0),
        ({0: 1, 1: 0}, {0: 1, 1: 0}, {"positive": "0"}, 0),
        ({0: 0, 1: 1}, WORDS, {"positive": "died"}, 1),
        ({0: 1, 1: 0}, WORDS, {"positive": "died", "positive_class": 0}, 0),
        (WORDS, {0: 0, 1: 1}, {"positive": "died"}, 0),
    ],
)
def test_the_names_of_classes_change_nothing(audit, in_model, in_tables, options, index):
    prepared = audit(fitted(LogisticRegression(), relabelled(in_model)[0]), *relabelled(in_tables), **options)
    assert (prepared.positive_index, prepared.reference) == (index, audit(MODEL, TRAIN, TEST).reference)
    assert agents_risks(prepared) == pytest.approx(MODEL.predict_proba(TEST[NUMBERS])[:, 1])


@pytest.mark.parametrize("model", [MODEL, ON_ARRAYS], ids=["frames", "arrays"])
def test_an_identifier_and_another_order_change_nothing(audit, model):
    train = TRAIN.iloc[:, ::-1] if model is MODEL else TRAIN
    prepared = audit(model, train.rename_axis("stay").reset_index(), TEST.iloc[:, ::-1])
    assert prepared.reference == audit(MODEL, TRAIN, TEST).reference
    assert prepared.takes_frames == (model is MODEL)
    assert prepared.files["test.csv"].read_text().startswith("died,pulse,lactate,age\n")
    assert prepared.details["warnings"] == ["left out 'stay', which the model does not take"]


def gap(table, column, *rows):
    return table.assign(**{column: table[column].mask(table.index.isin(rows))})


@pytest.mark.parametrize(
    ("model", "train", "test", "options", "message"),
    [
        (MODEL, TRAIN, gap(TEST, "age", 2, 6), {}, "test.csv: column 'age' is missing in data rows 3, 7,"),
        (
            ON_ARRAYS,
            gap(TRAIN, "pulse", 129),
            TEST,
            {},
            "train.csv: column 'pulse' is missing in data row 130",
        ),
        (MODEL, gap(TRAIN, "died", 4), TEST, {}, "'died' is missing in data row 5"),
        (MODEL, TRAIN, TEST.assign(died=1), {}, "test.csv: column 'died' holds one class"),
        (MODEL, TRAIN, TEST.assign(died=[2, *TEST.died[1:]]), {}, "3 classes.* data row 1$"),
        (MODEL, TRAIN, TEST.rename(columns={"age": "years"}), {}, "test.csv: has no column 'age'.*'years'"),
        (ON_ARRAYS, TRAIN.assign(sbp=0.5), TEST, {}, "takes 3 unnamed features.* has 4: .*'sbp'"),
        (MODEL, TRAIN.assign(age="old"), TEST.assign(age="old"), {}, "column 'age' holds text"),
        (MODEL, TRAIN.assign(age="7 years"), TEST.assign(age="7 years"), {}, "keep only the number"),
        (MODEL, TRAIN, TEST, {"label": "age"}, "classes, and the model has 2; check --label"),
        (MODEL, *relabelled(WORDS), {}, "'died', 'survived'; name one with --positive"),
        (MODEL, TRAIN, TEST, {"positive": "yes"}, "not 'yes'"),
        (MODEL, TRAIN, TEST, {"fixed": ["age,sex"]}, "--fixed names 'sex'"),
        (MODEL, TRAIN, TEST, {"fixed": NUMBERS}, "no attack is possible"),
        (LogisticRegression(), TRAIN, TEST, {}, "NotFittedError"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_column_or_the_rows(audit, model, train, test, options, message):
    with pytest.raises(SpsError, match=message):
        audit(model, train, test, **options)


def test_a_wrong_positive_label_is_refused_unless_accepted(audit):
    with pytest.raises(SpsError, match=r"classes are swapped.*--positive.*--accept classes$"):
        audit(MODEL, *relabelled(WORDS), positive="survived")
    details = audit(MODEL, *relabelled(WORDS), positive="survived", accept="classes").details
    assert details["inputs"]["accepted"] == ["classes"] and "classes are swapped" in details["warnings"][0]
