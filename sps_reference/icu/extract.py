"""Reads the user's MIMIC-IV extract, as the study's four files or as its two combined tables."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from sps_reference.datasets import Floats, Integers, Table
from sps_reference.errors import SpsError
from sps_reference.icu import FEATURES, LABEL
from sps_reference.tables import read_table
from sps_reference.tables.spelling import list_positions

_FOUR = ("train_X", "train_y", "test_X", "test_y")
_TWO = ("mimic_train", "mimic_test")
_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".parquet", ".xlsx")
# Platt scaling splits the training rows five ways, and each part needs both classes.
_FEWEST = {"train": 5, "test": 1}


def read_extract(folder: Path, progress: Callable[[str], None]) -> tuple[Table, Table]:
    files = _find(folder)

    def part(name: str) -> Table:
        combined = files.get(f"mimic_{name}")
        x_file, y_file = (combined, combined) if combined else (files[f"{name}_X"], files[f"{name}_y"])
        frame = read_table(x_file)
        features = _features(frame, x_file.name)
        labels = _labels(frame if combined else read_table(y_file), y_file.name, _FEWEST[name])
        if len(labels) != len(features):
            raise SpsError(
                f"{x_file.name} has {len(features):,} rows and {y_file.name} has {len(labels):,}; "
                "each needs a header, then the same stays in the same order"
            )
        if extra := [column for column in frame if column not in (*FEATURES, LABEL)]:
            progress(f"{x_file.name}: leaving out {', '.join(map(str, extra))}, which the study did not use")
        return Table(FEATURES, features, labels)

    train, test = part("train"), part("test")
    for name, values in zip(FEATURES, train.features.T, strict=True):
        if abs(values.mean()) > 1 or values.std() > 3:
            raise SpsError(
                f"column {name!r} is not z-scored; in both tables, subtract each feature's training mean "
                "and divide by its training standard deviation"
            )
    return train, test


def _find(folder: Path) -> dict[str, Path]:
    try:
        present = {path.name.casefold(): path for path in sorted(folder.iterdir())}
    except OSError as error:
        raise SpsError(f"cannot read the extract's folder {folder} ({error.strerror})") from None
    found = {
        stem: present[name]
        for stem in _FOUR + _TWO
        for suffix in reversed(_SUFFIXES)
        if (name := stem.casefold() + suffix) in present
    }
    nearest = max(_FOUR, _TWO, key=lambda layout: sum(stem in found for stem in layout) / len(layout))
    if lacking := [stem for stem in nearest if stem not in found]:
        raise SpsError(f"{folder} lacks {_csv(*lacking)}; an extract is {_csv(*_FOUR)}, or {_csv(*_TWO)}")
    return {stem: found[stem] for stem in nearest}


def _csv(*stems: str) -> str:
    return ", ".join(f"{stem}.csv" for stem in stems)


def _features(frame: pd.DataFrame, file: str) -> Floats:
    if lacking := [name for name in FEATURES if name not in frame]:
        others = [str(name)[:40] for name in frame if name not in (*FEATURES, LABEL)][: len(FEATURES)]
        instead = f" (it has {', '.join(others)})" if others else ""
        raise SpsError(f"{file}: has no column {', '.join(lacking)}{instead}; rename or add what is missing")
    for name in FEATURES:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            raise SpsError(f"{file}: column {name!r} holds text; encode it as numbers and z-score it")
        if rows := (np.flatnonzero(frame[name].isna()) + 1).tolist():
            raise SpsError(
                f"{file}: column {name!r} is missing in {list_positions(rows, 'data row')}; impute it"
            )
    return np.ascontiguousarray(frame[list(FEATURES)].to_numpy(np.float64))


def _labels(frame: pd.DataFrame, file: str, fewest: int) -> Integers:
    if LABEL not in frame and frame.shape[1] > 1:
        raise SpsError(f"{file}: has no column {LABEL}")
    labels = frame[LABEL] if LABEL in frame else frame.iloc[:, 0]
    if rows := (np.flatnonzero(~labels.astype(object).isin([0, 1])) + 1).tolist():
        raise SpsError(f"{file}: {LABEL} is not 0 or 1 in {list_positions(rows, 'data row')}")
    deaths = int(labels.sum())
    if min(deaths, len(labels) - deaths) < fewest:
        raise SpsError(
            f"{file}: {deaths} of {len(labels)} stays end in death; each class needs {fewest} or more"
        )
    return labels.to_numpy(np.int64)
