import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

from sps_reference.errors import SpsError
from sps_reference.icu import FEATURES, LABEL, MIMIC_VARIANTS, SYNTHETIC_VARIANTS
from sps_reference.icu.build import write_variant
from sps_reference.icu.cohort import cohort
from sps_reference.icu.extract import read_extract
from sps_reference.platt import platt_scaled
from sps_reference.published import PUBLISHED
from sps_reference.variants import prepare

ROWS = 400
TRAIN, TEST = cohort(ROWS)


def ignore(text):
    pass


def extract(folder, combined=False, change=lambda frame: frame):
    folder.mkdir(exist_ok=True)
    for name, table in (("train", TRAIN), ("test", TEST)):
        frame = change(pd.DataFrame(table.features, columns=FEATURES).assign(**{LABEL: table.labels}))
        if combined:
            frame.iloc[:, ::-1].to_csv(folder / f"mimic_{name}.csv", sep=";", decimal=",")
        else:
            frame.iloc[:, :-1].to_csv(folder / f"{name}_X.csv", index=False)
            frame.iloc[:, -1].rename(0).to_csv(folder / f"{name}_y.csv", index=False)
    return folder


def test_the_cohort_has_the_shape_of_the_study():
    train, test = cohort()
    assert (train.features.shape, test.features.shape) == ((57_839, 8), (12_395, 8))
    assert [train.labels.mean(), test.labels.mean()] == pytest.approx([0.114, 0.114], abs=1e-4)
    assert train.features.mean(axis=0) == pytest.approx(np.zeros(8), abs=1e-5)
    assert train.features.std(axis=0) == pytest.approx(np.ones(8), abs=1e-5)
    related = pd.DataFrame(train.features, columns=train.columns).corr()
    assert related.sbp.dbp > 0.4
    assert related.spo2.resp_rate < -0.2
    risks = LogisticRegression().fit(train.features, train.labels).predict_proba(test.features)[:, 1]
    assert 0.7 < roc_auc_score(test.labels, risks) < 0.8


def test_the_seed_decides_the_cohort():
    assert np.array_equal(cohort(ROWS)[0].features, TRAIN.features)
    assert not np.array_equal(cohort(ROWS, seed=1)[0].features, TRAIN.features)


def test_only_real_data_has_published_values():
    assert set(MIMIC_VARIANTS) <= set(PUBLISHED)
    assert not set(SYNTHETIC_VARIANTS) & set(PUBLISHED)


@pytest.mark.parametrize("combined", [False, True])
def test_either_layout_gives_the_files_of_the_cohort_that_it_holds(tmp_path, combined):
    *files, label, settings = write_variant(
        "mimic_baseline", extract(tmp_path / "x", combined), tmp_path, ignore
    )
    twins = write_variant("synthetic_baseline", None, tmp_path, ignore, train_rows=ROWS)[:3]
    assert [file.name for file in files] == [
        "mimic_train.csv",
        "mimic_test.csv",
        "mimic_baseline_lr_model.pkl",
    ]
    assert [file.read_bytes() for file in files] == [file.read_bytes() for file in twins]
    assert list(pd.read_csv(files[0])) == [label, *FEATURES]
    assert (settings.epsilon, settings.pool_cap, settings.surrogate) == (0.05, 5000, "balanced")


@pytest.mark.parametrize("name", ["baseline_lr", "calibrated_rf", "hardened_xgb"])
def test_the_models_follow_the_method(tmp_path, name):
    x, y = TRAIN.features, TRAIN.labels
    expected = LogisticRegression(max_iter=2000, class_weight="balanced").fit(x, y)
    if name == "hardened_xgb":
        step = 0.15 * np.sign(expected.coef_[0])
        x, y = np.vstack([x, np.where(y[:, None] == 1, x - step, x + step)]), np.concatenate([y, y])
    if name != "baseline_lr":
        shape = {"n_estimators": 300, "max_depth": 4, "subsample": 0.8, "colsample_bytree": 0.8}
        boosted = XGBClassifier(**shape, learning_rate=0.05, reg_alpha=0.1, random_state=42, n_jobs=1)
        expected = platt_scaled(boosted, x, y)
    file = write_variant(f"mimic_{name.split('_')[0]}", extract(tmp_path), tmp_path, ignore)[2]
    assert file.name == f"mimic_{name}_model.pkl"
    found = pickle.loads(file.read_bytes()).predict_proba(TEST.features)
    assert np.array_equal(found, expected.predict_proba(TEST.features))


def test_an_extract_is_audited_as_private_data(tmp_path):
    prepared = prepare("mimic_baseline", options={"data": str(extract(tmp_path))})
    assert (prepared.private, prepared.label, prepared.test_file) == (True, LABEL, "mimic_test.csv")
    assert prepared.details["fgsm_robustness"]["epsilon"] == 0.05
    assert prepared.details["calibration_ece"]["rows"] == len(TEST)


def test_without_an_extract_it_says_how_to_get_one(tmp_path):
    with pytest.raises(SpsError, match=r"--data DIR.*physionet\.org"):
        write_variant("mimic_hardened", None, tmp_path, ignore)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.rename(columns={"spo2": "o2"}), r"no column spo2 \(it has o2\)"),
        (lambda f: f.rename(columns={LABEL: "died"}), f"no column {LABEL}"),
        (lambda f: f.assign(sbp=f.sbp.mask(f.index == 2)), "'sbp' is missing in data row 3"),
        (lambda f: f.assign(gender_enc="F"), "'gender_enc' holds text"),
        (lambda f: f.assign(dbp=64 + 11 * f.dbp), "'dbp' is not z-scored"),
        (lambda f: f.assign(**{LABEL: f[LABEL].mask(f.index == 0, 2)}), "not 0 or 1 in data row 1"),
        (lambda f: f.assign(**{LABEL: 0}), "0 of 400 stays end in death"),
    ],
)
def test_a_wrong_column_is_named(tmp_path, change, message):
    with pytest.raises(SpsError, match=message):
        read_extract(extract(tmp_path, True, change), ignore)


def test_a_wrong_file_is_named(tmp_path):
    (extract(tmp_path) / "test_y.csv").write_text("y\n0\n1\n")
    with pytest.raises(SpsError, match=r"test_X\.csv has 86 rows and test_y\.csv has 2"):
        read_extract(tmp_path, ignore)
    (tmp_path / "test_y.csv").unlink()
    with pytest.raises(SpsError, match=r"lacks test_y\.csv; "):
        read_extract(tmp_path, ignore)
    with pytest.raises(SpsError, match="Not a directory"):
        read_extract(tmp_path / "test_X.csv", ignore)


def test_other_columns_are_left_out_and_named(tmp_path):
    said = []
    train, _ = read_extract(extract(tmp_path, True, lambda f: f.assign(stay_id=f.index)), said.append)
    assert np.array_equal(train.features, TRAIN.features)
    assert "leaving out stay_id" in said[0]
