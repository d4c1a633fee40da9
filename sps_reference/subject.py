"""Defines the input and the result of every component."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sps_reference.datasets import Floats, Integers, Table
from sps_reference.settings import MAX_LEVELS, Settings
from sps_reference.surrogate import attack_signs


class Classifier(Protocol):
    def predict_proba(self, features: Floats, /) -> Floats: ...


@dataclass(frozen=True)
class Subject:
    """Holds a binary classifier under audit, with its data.

    The tables hold floats: NaN for a missing value, and for a category its rank among the column's values.
    `model` takes such rows, and its second column is the positive class.
    """

    model: Classifier
    train: Table
    test: Table
    settings: Settings = field(default_factory=Settings)
    fixed: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    # The SPS ignores these two.
    threshold: float | None = None  # the risk from which the model alarms, if one was chosen
    subgroups: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)  # over training, then test rows

    @property
    def cut(self) -> float:
        """Return the threshold above which a risk raises an alarm."""
        return 0.5 if self.threshold is None else float(np.nextafter(self.threshold, 0))

    def probabilities(self, features: Floats) -> Floats:
        """Predict the rows' probabilities, with a column for each class."""
        return self.model.predict_proba(features)

    def risks(self, features: Floats) -> Floats:
        """Predict each row's probability of class 1."""
        return self.probabilities(features)[:, 1]

    def classes(self, features: Floats) -> Integers:
        return (self.risks(features) > 0.5).astype(np.int64)

    @cached_property
    def test_risks(self) -> Floats:
        return self.risks(self.test.features)

    @property
    def movable(self) -> NDArray[np.bool_]:
        """Tell for each column whether an attack may change it."""
        return ~self._among(self.fixed + self.categorical)

    @cached_property
    def signs(self) -> Floats:
        """Return each column's direction of attack: the surrogate's sign, or 0 if it may not change."""
        numeric = ~self._among(self.categorical)
        complete = Table((), self.encoded_train(len(self.train)), self.train.labels)
        signs = np.zeros(len(numeric))
        signs[numeric] = attack_signs(complete, self.settings.surrogate)[: numeric.sum()]
        return np.where(self.movable, signs, 0.0)

    def encoded_train(self, count: int) -> Floats:
        """Return the first training rows as the surrogate and the shadow models get them.

        First come the numeric columns, with gaps filled by the median; then indicators of the categories.
        """
        categorical = self._among(self.categorical)
        columns = self.train.features.T
        numeric = [_filled(column, count) for column in columns[~categorical]]
        indicators = [column[:count, None] == _commonest(column) for column in columns[categorical]]
        return np.column_stack(numeric + indicators)

    def _among(self, names: tuple[str, ...]) -> NDArray[np.bool_]:
        chosen = np.zeros(self.train.features.shape[1], dtype=bool)
        chosen[[self.train.columns.index(name) for name in names]] = True
        return chosen


def _filled(column: Floats, count: int) -> Floats:
    gaps = np.isnan(column)
    if not gaps.any():
        return column[:count]
    return np.where(gaps[:count], 0.0 if gaps.all() else np.median(column[~gaps]), column[:count])


def _commonest(column: Floats) -> Floats:
    levels, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return np.sort(levels[np.argsort(-counts, kind="stable")[:MAX_LEVELS]])


class Measurement(NamedTuple):
    """Holds an unrounded score from 0 to 1, and the figures behind it, fit for JSON."""

    score: float
    details: dict[str, Any]
