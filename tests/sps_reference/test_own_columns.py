import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from sps_reference import SpsError
from sps_reference.datasets import Table
from sps_reference.subject import Subject
from tests.sps_reference import row_by_row
from tests.sps_reference.own_models import (
    MIXED,
    NUMBERS,
    agents_risks,
    auditor,
    cohort,
    encoding_pipeline,
    fitted,
)

TYPES = {"ward": "category", "grade": "category"}


@pytest.fixture
def audit(tmp_path, monkeypatch):
    return auditor(tmp_path, monkeypatch)


def boosted():
    return XGBClassifier(n_estimators=8, n_jobs=1, enable_categorical=True)


def typed(table):
    return table.astype({"grade": "Int64"}).astype({"grade": object}).astype(TYPES)


def narrowly_typed(table):
    return table.astype(TYPES | {"grade": pd.CategoricalDtype(np.array([30, 10, 20], dtype=np.int32))})


def test_the_audit_of_mixed_columns_is_the_documented_one(audit):
    train, test = cohort(MIXED, gaps=True)
    model = fitted(encoding_pipeline(), train)
    prepared = audit(model, train, test, fixed=["age"], walks=4, step_size=0.2, max_steps=20)
    assert (prepared.categorical, prepared.fixed, prepared.has_missing) == (("ward", "grade"), ("age",), True)

    def risks(rows):
        return model.predict_proba(rows[MIXED])[:, 1]

    free = ["pulse", "lactate"]
    encoded = pd.get_dummies(train[MIXED].fillna(train[NUMBERS].median()), columns=list(TYPES), dtype=float)
    surrogate = LogisticRegression().fit(StandardScaler().fit_transform(encoded), train.died)
    attacked = test.copy()
    attacked[free] += 0.15 * np.outer(1 - 2 * test.died, np.sign(surrogate.coef_[0, :2]))
    after = row_by_row.auroc(test.died, risks(attacked))
    assert prepared.details["fgsm_robustness"]["auroc_after"] == pytest.approx(after)

    classes, counts = risks(test) > 0.5, []
    for start in np.random.RandomState(42).choice(len(test), 4, replace=False):
        here, goal = test.loc[[start]], test[classes != classes[start]].iloc[0]
        for step in range(1, 21):  # noqa: B007
            offset = (goal[free].astype(float) - here[free].iloc[0]).fillna(0).to_numpy()
            here[free] += 0.2 * offset / np.linalg.norm(offset)
            if (risks(here)[0] > 0.5) != classes[start]:
                break
        counts.append(step)
    assert prepared.details["boundary_attack_resistance"]["mean_steps"] == np.mean(counts) < 20


def test_the_shadow_models_get_medians_then_indicators_of_the_commonest_values():
    rows = np.column_stack([[np.nan, 59, 59, *range(60)], [np.nan, *range(62)]])
    table = Table(("code", "pulse"), rows, np.zeros(63, dtype=int))
    encoded = Subject(None, table, table, categorical=("code",)).encoded_train(4)
    assert encoded.tolist() == [[30.5] + [0] * 50, [0] * 50 + [1], [1] + [0] * 49 + [1], [2, 1] + [0] * 49]


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("model", "form"),
    [
        (boosted(), narrowly_typed),
        (CalibratedClassifierCV(boosted(), cv=2), typed),
        (HistGradientBoostingClassifier(max_iter=5), typed),
        (encoding_pipeline(), pd.DataFrame.copy),
        (
            make_pipeline(
                make_column_transformer((SimpleImputer(), [0, 2, 4]), (OneHotEncoder(), [1])).set_params(
                    remainder=make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
                ),
                LogisticRegression(),
            ),
            pd.DataFrame.to_numpy,
        ),
    ],
    ids=["xgboost", "calibrated xgboost", "boosting", "pipeline", "pipeline on arrays"],
)
def test_the_agents_files_predict_as_the_users_do(audit, model, form, gaps):
    # read_csv would make a number of "01", and a gap of "None".
    train, test = cohort(MIXED, gaps, wards=("01", "icu", "None"))
    model.fit(form(train[MIXED]), train.died)
    prepared = audit(model, train, test)
    assert prepared.categorical == ("ward", "grade")
    assert agents_risks(prepared) == pytest.approx(model.predict_proba(form(test[MIXED]))[:, 1])
    assert prepared.details["fgsm_robustness"]["auroc_before"] == pytest.approx(
        row_by_row.auroc(test.died, agents_risks(prepared))
    )
    content = prepared.files["model.pkl"].read_bytes()
    assert b"pyarrow" not in content and b"sps_reference" not in content


def test_a_category_type_that_is_needed_deep_in_a_pipeline(audit):
    train, test = cohort(["pulse", "ward"])
    scaled = make_column_transformer((StandardScaler(), ["pulse"]), remainder="passthrough")
    model = make_pipeline(scaled.set_output(transform="pandas"), boosted())
    fitted(model, train.astype({"ward": "category"}))
    expected = model.predict_proba(test.astype({"ward": "category"}))[:, 1]
    assert agents_risks(audit(model, train, test)) == pytest.approx(expected)


def test_codes_that_the_model_knows_as_text(audit):
    train, test = cohort(MIXED, wards=("01", "02", "03"))
    model = fitted(encoding_pipeline(), train)
    assert agents_risks(audit(model, train, test)) == pytest.approx(model.predict_proba(test)[:, 1])


@pytest.mark.parametrize(("model", "form"), [(encoding_pipeline(), pd.DataFrame.copy), (boosted(), typed)])
def test_an_unknown_category_is_found(audit, model, form):
    train, test = cohort(MIXED)
    test.loc[[3, 8], "ward"] = "burns"
    with pytest.raises(SpsError, match=r"^test.csv: column 'ward' holds a category .* data rows 4, 9$"):
        audit(fitted(model, form(train)), train, test)


def test_only_the_gaps_that_the_model_refuses_are_named(audit):
    train, test = cohort(MIXED, gaps=True)
    columns = make_column_transformer((SimpleImputer(), ["lactate"]), ("passthrough", ["age"]))
    model = fitted(make_pipeline(columns, LogisticRegression()), train)
    test.loc[1, "age"] = np.nan
    with pytest.raises(SpsError, match=r"^test.csv: column 'age' is missing in data row 2, [^;]*$"):
        audit(model, train, test)


def test_the_pickle_needs_no_pyarrow_for_column_names(audit):
    train, test = cohort(MIXED)
    model = fitted(encoding_pipeline(), train)
    assert b"pyarrow" in pickle.dumps(model) or pd.__version__ < "3"
    assert b"pyarrow" not in audit(model, train, test).files["model.pkl"].read_bytes()


def lenient_pipeline():
    columns = make_column_transformer(
        ("passthrough", NUMBERS), (OneHotEncoder(handle_unknown="ignore"), ["ward", "grade"])
    )
    return make_pipeline(columns, LogisticRegression())


def test_a_category_that_the_model_silently_ignores_is_pointed_out(audit):
    train, test = cohort(MIXED)
    model = fitted(lenient_pipeline(), train)
    assert "warnings" not in audit(model, train, test).details
    test.loc[[1, 4], "ward"] = "ICU"
    [warning] = audit(model, train, test).details["warnings"]
    assert warning.startswith("test.csv: column 'ward' holds a category that the model was not fitted on")
    assert "data rows 2, 5;" in warning
    assert "ICU" not in warning


def test_a_few_numbers_with_a_unit_are_not_taken_for_categories_in_silence(audit):
    train, test = (table.assign(grade=table.grade.map("{} mg".format)) for table in cohort(MIXED))
    [warning] = audit(fitted(lenient_pipeline(), train), train, test).details["warnings"]
    assert warning.startswith("column 'grade' holds numbers with a unit")
