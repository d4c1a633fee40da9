"""Rescales a model and its rows to training standard deviations."""

from dataclasses import dataclass, replace

import numpy as np

from sps_reference.datasets import Floats
from sps_reference.subject import Classifier, Subject


def deviations(subject: Subject) -> Floats:
    """Return each column's standard deviation, ignoring missing values.

    A column without any values gets 0.
    """
    present = (column[~np.isnan(column)] for column in subject.train.features.T)
    return np.array([column.std() if column.size and np.ptp(column) else 0.0 for column in present])


def in_deviations(subject: Subject) -> Subject:
    """Rescale the subject for the boundary walks. The training rows stay as they are."""
    spread = deviations(subject)
    # Columns that may not move keep their unit, so that a category's code stays exact.
    units = np.where(subject.movable & (spread > 0), spread, 1.0)
    test = replace(subject.test, features=subject.test.features / units)
    return replace(subject, model=_Rescaled(subject.model, units), test=test)


@dataclass(frozen=True)
class _Rescaled:
    model: Classifier
    units: Floats

    def predict_proba(self, features: Floats, /) -> Floats:
        return self.model.predict_proba(features * self.units)
