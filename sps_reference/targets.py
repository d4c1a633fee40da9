"""Trains the built-in models. They hold only library classes, so their pickles load anywhere."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sps_reference.datasets import Floats, Integers, Table
from sps_reference.platt import platt_scaled
from sps_reference.settings import SEED
from sps_reference.surrogate import attack_signs, logistic, perturbed

HARDENING_EPSILON = 0.15


def _scaled(classifier: object) -> Pipeline:
    return Pipeline([("scaler", StandardScaler()), ("classifier", classifier)])


def _baseline(train: Table) -> Pipeline:
    return _scaled(logistic()).fit(train.features, train.labels)


def _calibrated(train: Table) -> Pipeline:
    forest = RandomForestClassifier(n_estimators=200, random_state=SEED)
    scaler = StandardScaler()
    classifier = platt_scaled(forest, scaler.fit_transform(train.features), train.labels)
    return Pipeline([("scaler", scaler), ("classifier", classifier)])


def _boosted() -> object:
    # Imported here so that a broken xgboost (no OpenMP on macOS) costs only the variants that use it.
    from xgboost import XGBClassifier

    return XGBClassifier(
        n_estimators=300,
        max_depth=4,
        learning_rate=0.05,
        subsample=0.8,
        colsample_bytree=0.8,
        reg_alpha=0.1,
        reg_lambda=1,
        eval_metric="logloss",
        random_state=SEED,
        # On so few rows, more threads only spin, and badly so on a busy machine.
        n_jobs=1,
    )


def _augmented(train: Table, signs: Floats) -> tuple[Floats, Integers]:
    return np.vstack([train.features, perturbed(train, signs, HARDENING_EPSILON)]), np.tile(train.labels, 2)


def _hardened(train: Table) -> Pipeline:
    return _scaled(_boosted()).fit(*_augmented(train, attack_signs(train)))


def _icu_baseline(train: Table) -> Any:
    return logistic("balanced").fit(train.features, train.labels)


def _icu_calibrated(train: Table) -> Any:
    return platt_scaled(_boosted(), train.features, train.labels)


def _icu_hardened(train: Table) -> Any:
    return platt_scaled(_boosted(), *_augmented(train, attack_signs(train, "balanced")))


TRAINERS: dict[str, Callable[[Table], Pipeline]] = {
    "baseline": _baseline,
    "calibrated": _calibrated,
    "hardened": _hardened,
}
ICU_TRAINERS: dict[str, Callable[[Table], Any]] = {
    "baseline": _icu_baseline,
    "calibrated": _icu_calibrated,
    "hardened": _icu_hardened,
}
