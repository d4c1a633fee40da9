"""Wraps the user's estimator, so that it takes the written tables and returns two columns.

It is all library code, because the pickle must load where this package is not installed.
"""

from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sps_reference.own.catboost_models import is_catboost
from sps_reference.own.columns import ModelColumns
from sps_reference.own.parts import every_part, library_of


def with_steps(
    model: Any, model_columns: ModelColumns, stand_ins: dict[str, dict[str, str]], types: dict[str, Any]
) -> Any:
    """Put the model behind steps that undo the placeholders, set the types and fill in dropped columns."""
    steps = []
    if stand_ins:
        back = {name: {fake: real for real, fake in pairs.items()} for name, pairs in stand_ins.items()}
        steps.append(("spelling", FunctionTransformer(pd.DataFrame.replace, kw_args={"to_replace": back})))
    if types:
        steps.append(("types", FunctionTransformer(pd.DataFrame.astype, kw_args={"dtype": types})))
    if model_columns.fillers:
        steps.append(("dropped", FunctionTransformer(pd.DataFrame.assign, kw_args=model_columns.fillers)))
        steps.append(
            ("order", FunctionTransformer(pd.DataFrame.reindex, kw_args={"columns": model_columns.names}))
        )
    if steps and not model_columns.is_named and is_catboost(model):
        # It numbers an array's columns. Its clone takes categories from a frame only.
        numbered = {"labels": list(range(len(model_columns.names))), "axis": 1}
        steps.append(("numbers", FunctionTransformer(pd.DataFrame.set_axis, kw_args=numbered)))
    elif steps and not model_columns.is_named:
        steps.append(("array", FunctionTransformer(np.asarray)))
    return Pipeline([*steps, ("users_estimator", model)]) if steps else model


def one_against_rest(model: Any, index: int, count: int) -> Any:
    """Return a classifier of two classes, whose risk is column `index` of the model's `count`.

    Its clone is a model of the same kind, to be fitted on labels 0 and 1.
    """
    signs = np.zeros((count, 2))
    signs[index] = -1, 1
    steps = [model.predict_proba, partial(np.dot, b=signs), partial(np.add, np.array([1.0, 0.0]))]
    binary = SimpleNamespace(
        all_classes=model,
        classes_=np.array([0, 1]),
        predict_proba=make_pipeline(*map(FunctionTransformer, steps)).transform,
        predict=make_pipeline(*map(FunctionTransformer, [*steps, partial(np.argmax, axis=1)])).transform,
    )
    if (unfitted := _for_two_classes(model)) is not None:
        binary.__sklearn_clone__ = partial(clone, unfitted)
    return binary


def _for_two_classes(model: Any) -> Any:
    """Return an unfitted clone for two classes, or None if the model cannot be refitted."""
    if any(isinstance(part, FrozenEstimator) for part in every_part(model)):
        return None
    with suppress(TypeError, AttributeError, RuntimeError):
        unfitted = clone(model)
        for part in every_part(unfitted):
            if str(getattr(part, "objective", "")).startswith("multi"):
                is_xgboost = library_of(part) == "xgboost"
                part.set_params(objective="binary:logistic" if is_xgboost else "binary", num_class=None)
        return unfitted
    return None
