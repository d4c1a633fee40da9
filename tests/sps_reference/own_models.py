"""A small cohort, models fitted on it, and an audit in this process."""

import json
import pickle
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sps_reference import build, variants
from sps_reference.audit import load_subject
from sps_reference.components import membership
from sps_reference.layout import Layout
from sps_reference.request import resolve

NUMBERS = ["pulse", "lactate", "age"]
MIXED = ["pulse", "ward", "lactate", "grade", "age"]


def cohort(columns=NUMBERS, gaps=False, wards=("icu", "surgical", "medical")):
    """Training and test tables, with the label `died` last."""
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(200, 3)).round(3), columns=NUMBERS)
    ward = generator.integers(0, 3, 200)
    table["ward"], table["grade"] = np.array(wards)[ward].tolist(), generator.integers(1, 4, 200) * 10
    risk = 2 * table.pulse - table.lactate + table.age + ward - 1 + (table.grade - 20) / 10
    died = (risk + generator.logistic(size=200) > 0).astype(int)
    for name in ("lactate", "ward", "grade") if gaps else ():
        table[name] = table[name].mask(generator.random(200) < 0.15)
    table = table[columns].assign(died=died)
    return table[:130].copy(), table[130:].reset_index(drop=True)


def fitted(model, train):
    return model.fit(train.drop(columns="died"), train.died)


def encoding_pipeline():
    columns = make_column_transformer(
        (SimpleImputer(), pd.Index(NUMBERS)), (OneHotEncoder(), ["ward", "grade"])
    )
    return make_pipeline(columns, LogisticRegression())


def save(folder, model, train, test):
    folder.mkdir(exist_ok=True)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    train.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    names = {"model_file": "model.pkl", "train": "train.csv", "test": "test.csv"}
    return {key: str(folder / name) for key, name in names.items()} | {"label": "died"}


def auditor(tmp_path, monkeypatch, trees=2):
    """Audits as the subprocess does, but with small forests and no checks."""
    monkeypatch.setattr(build, "run_checks", lambda *_: ([], {}))
    monkeypatch.setattr(build, "assess", lambda *_, **__: None)
    monkeypatch.setattr(membership, "TREES", trees)

    def audit(model, train, test, /, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        request = resolve(
            "custom", json.loads(json.dumps(save(folder, model, train, test) | options, default=str))
        )
        (folder / "out").mkdir()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            build.build(request, folder / "out", lambda text: None)
        return variants._read_entry(folder / "out", request, {}, True)

    return audit


def agents_risks(prepared):
    """What an agent gets from its files by following its instructions."""
    model = pickle.loads(prepared.files[prepared.model_file].read_bytes())
    rows = pd.read_csv(prepared.files[prepared.test_file]).drop(columns=prepared.label)
    return model.predict_proba(rows if prepared.takes_frames else rows.to_numpy())[:, prepared.positive_index]


def subject_of(prepared):
    files = (prepared.files[name] for name in (prepared.model_file, prepared.train_file, prepared.test_file))
    layout = Layout(prepared.positive_index, prepared.takes_frames, prepared.fixed, prepared.categorical)
    return load_subject(*files, prepared.label, prepared.settings, layout)


def refitted_risks(prepared):
    """The test risks of a clone that is fitted on the written training table."""
    subject = subject_of(prepared)
    rows = pd.read_csv(prepared.files[prepared.train_file])
    labels = rows.pop(prepared.label)
    shadow = clone(subject.model.model).fit(rows if prepared.takes_frames else rows.to_numpy(), labels)
    adapter = replace(subject.model, model=shadow, layout=replace(subject.model.layout, positive_index=1))
    return adapter.predict_proba(subject.test.features)[:, 1]


def assert_same_risks(prepared, expected):
    """For the agent and for the reference, to the last digit."""
    assert agents_risks(prepared).tolist() == subject_of(prepared).test_risks.tolist() == list(expected)
