"""Applies Platt scaling to a classifier's probabilities, whichever scikit-learn is installed."""

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sps_reference.datasets import Floats, Integers

FOLDS = 5


def platt_scaled(classifier: object, features: Floats, labels: Integers) -> CalibratedClassifierCV:
    """Fit the classifier on five folds, each with a sigmoid of its probability, as the study did.

    From 1.10, scikit-learn gives the sigmoid the logit instead, and has no setting for that. There each
    sigmoid is fitted again, and put behind a step that turns the logit back.
    """
    model = CalibratedClassifierCV(classifier, method="sigmoid", cv=FOLDS).fit(features, labels)
    if _takes_probabilities(model, features):
        return model
    splits = StratifiedKFold(FOLDS).split(features, labels)
    for fold, (_, held_out) in zip(model.calibrated_classifiers_, splits, strict=True):
        risks = fold.estimator.predict_proba(features[held_out])[:, 1]
        sigmoid = clone(fold.calibrators[0]).fit(risks, labels[held_out])
        fold.calibrators = [make_pipeline(FunctionTransformer(expit), sigmoid)]
    return model


def _takes_probabilities(model: CalibratedClassifierCV, features: Floats) -> bool:
    fold, rows = model.calibrated_classifiers_[0], features[:100]
    expected = fold.calibrators[0].predict(fold.estimator.predict_proba(rows)[:, 1])
    return bool(np.allclose(fold.predict_proba(rows)[:, 1], expected))
