"""Fits the attacker's stand-in for the target: a linear model, whose signs give the direction of attack."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from sps_reference.datasets import Floats, Table
from sps_reference.settings import SEED, SURROGATES


def logistic(class_weight: str | None = None) -> LogisticRegression:
    return LogisticRegression(C=1, max_iter=2000, class_weight=class_weight, random_state=SEED)


def attack_signs(train: Table, surrogate: str = SURROGATES[0]) -> Floats:
    """Return +1 for each feature whose rise suggests class 1, and -1 for each whose fall does."""
    if surrogate == "balanced":
        fitted = logistic("balanced").fit(train.features, train.labels)
    else:
        fitted = logistic().fit(StandardScaler().fit_transform(train.features), train.labels)
    signs: Floats = np.sign(fitted.coef_[0])
    return signs


def perturbed(table: Table, signs: Floats, epsilon: float) -> Floats:
    """Move each row toward the other class, by `epsilon` in each feature's own units."""
    towards_other_class = np.where(table.labels == 1, -1.0, 1.0)
    return table.features + epsilon * np.outer(towards_other_class, signs)
