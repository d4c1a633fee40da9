"""Tests a model that another version of scikit-learn saved."""

import bz2
import gzip
import inspect
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

from sps_reference.errors import SpsError
from sps_reference.own.parts import THRESHOLDED, every_part, inner_models, library_of

_STAMP = re.compile(rb"_sklearn_version.{1,12}?(\d+\.\d+(?:\.\d+)?)", re.DOTALL)
_OLDEST_SUPPORTED = (1, 8)
_CALIBRATES_LOGITS = (1, 10)
# Their decision function is the logit of their probability, so calibrating either is the same.
_LOGISTIC = (
    LogisticRegression,
    LinearDiscriminantAnalysis,
    QuadraticDiscriminantAnalysis,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
)
# Their `predict` is not meant to pick the likeliest class.
_OWN_RULE = (*THRESHOLDED, SVC, NuSVC, DummyClassifier)
_TESTED_ROWS = 500
_ROUNDING = 1e-5


def saved_version(path: Path) -> str | None:
    """Return the other scikit-learn version that a pickle names, without loading the pickle."""
    content = path.read_bytes()
    for unpack in (zlib.decompress, gzip.decompress, bz2.decompress, lzma.decompress):
        with suppress(zlib.error, lzma.LZMAError, OSError, EOFError, ValueError):
            content = unpack(content)
    found = _STAMP.search(content)
    return found[1].decode() if found and not sklearn.__version__.startswith(found[1].decode()) else None


def failure(saved: str, cause: str) -> SpsError:
    """Return the error for a model that does not work here as it did under version `saved`."""
    here = sklearn.__version__
    fix = f"refit it with {here}, or export it to ONNX under {saved}"
    if _release(saved) >= _OLDEST_SUPPORTED:
        fix = f"install scikit-learn=={saved} beside clinsec-tui, or refit it with {here}"
    return SpsError(f"the model was saved with scikit-learn {saved}, and under {here} {cause}; {fix}")


def check_conventions(model: Any, saved: str) -> None:
    """Raise SpsError if this version reads what the model stores in another way."""
    if cause := next(_changed_conventions(model, saved), None):
        raise failure(saved, cause)


def check_predictions(model: Any, rows: pd.DataFrame | np.ndarray, saved: str) -> str:
    """Raise SpsError unless its predictions hold together; else say what was tested."""
    rows = rows[:_TESTED_ROWS]
    classifiers = [part for part in every_part(model) if hasattr(type(part), "predict_proba")]
    tested = ["it predicts both tables"]
    found = np.asarray(model.predict_proba(rows))
    if all(library_of(part) in ("sklearn", "xgboost") for part in classifiers):
        if not np.allclose(found.sum(axis=1), 1, rtol=0, atol=_ROUNDING):
            raise failure(saved, "its probabilities do not sum to 1")
        tested.append("its probabilities sum to 1")
        if not any(isinstance(part, _OWN_RULE) for part in classifiers):
            chosen = _tried(model.predict, rows, saved)[:, None] == model.classes_
            if ((found * chosen).sum(axis=1) < found.max(axis=1) - _ROUNDING).any():
                raise failure(saved, "its predict disagrees with its probabilities")
            tested[-1] += " and agree with predict"
    if _add_new_settings(model) and not np.allclose(_tried(model.predict_proba, rows, saved), found):
        raise failure(saved, "its predictions depend on settings that it does not have")
    return (
        f"the model was saved with scikit-learn {saved} and passed these tests under {sklearn.__version__}: "
        f"{', '.join(tested)}, and nothing in it is known to have changed its meaning"
    )


def _tried(method: Callable[[Any], Any], rows: Any, saved: str) -> np.ndarray:
    try:
        return np.asarray(method(rows))
    except Exception as error:
        raise failure(saved, f"its {method.__name__} raises {type(error).__name__}") from None


def _changed_conventions(model: Any, saved: str) -> Iterator[str]:
    crosses = (_release(saved) < _CALIBRATES_LOGITS) != (_release(sklearn.__version__) < _CALIBRATES_LOGITS)
    for part in every_part(model):
        if isinstance(part, AdaBoostClassifier) and vars(part).get("algorithm") == "SAMME.R":
            yield "its AdaBoost, fitted by SAMME.R, is read as SAMME"
        elif isinstance(part, LogisticRegression) and _changes_link(part):
            yield "its logistic regression ignores multi_class, and gives other probabilities"
        elif isinstance(part, CalibratedClassifierCV) and crosses and _calibrates_other_scores(part):
            yield "its calibrator gets other scores than those that it was fitted on, which 1.10 changed"
    # AdaBoost asks its trees for classes only.
    for part in every_part(model, skip=lambda part: isinstance(part, AdaBoostClassifier)):
        is_tree = isinstance(part, DecisionTreeClassifier) and hasattr(part, "tree_")
        if is_tree and not np.allclose(part.tree_.value[0].sum(axis=-1), 1):
            yield "its trees' counts are read as fractions"


def _changes_link(model: Any) -> bool:
    chosen = vars(model).get("multi_class")
    if chosen is None or not hasattr(model, "classes_"):
        return False
    if len(model.classes_) == 2:
        return bool(chosen == "multinomial")
    return bool(chosen == "ovr" or model.solver == "liblinear")


def _calibrates_other_scores(model: Any) -> bool:
    """Tell whether this version would calibrate other scores than the saving one did.

    Before 1.10 it took the decision function, else the probability. Now it prefers the probability.
    """
    for inner in inner_models(model):
        if not hasattr(inner, "predict_proba"):
            continue
        if not hasattr(inner, "decision_function"):
            return bool(model.method == "sigmoid")
        last = _last_estimator(inner)
        is_logistic = isinstance(last, _LOGISTIC) and getattr(last, "loss", None) != "exponential"
        return not (is_logistic and model.method == "sigmoid" and len(model.classes_) == 2)
    return False


def _last_estimator(model: Any) -> Any:
    inner = [model.steps[-1][1]] if isinstance(model, Pipeline) else inner_models(model)
    return _last_estimator(inner[0]) if len(inner) == 1 else model


def _add_new_settings(model: Any) -> bool:
    """Give defaults for the parameters that its classes have gained, without which it cannot be cloned."""
    absent = [
        (part, name, parameter.default)
        for part in every_part(model)
        if isinstance(part, BaseEstimator) and library_of(part) == "sklearn"
        for name, parameter in inspect.signature(type(part)).parameters.items()
        if parameter.default is not parameter.empty and not hasattr(part, name)
    ]
    for part, name, default in absent:
        setattr(part, name, default)
    return bool(absent)


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
