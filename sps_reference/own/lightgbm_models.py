"""Wraps LightGBM boosters as classifiers, and finds the columns that they take as categories."""

import re
from typing import Any

import numpy as np
import pandas as pd

from sps_reference.errors import SpsError
from sps_reference.own.classes import normalise_label

_PROBABILISTIC = ("binary", "cross_entropy", "multiclass", "multiclassova")
# A booster's settings that shape its trees, and their names in LGBMClassifier where those differ.
_RENAMED = {
    "boosting": "boosting_type",
    "min_data_in_leaf": "min_child_samples",
    "min_sum_hessian_in_leaf": "min_child_weight",
    "min_gain_to_split": "min_split_gain",
    "bagging_fraction": "subsample",
    "bagging_freq": "subsample_freq",
    "feature_fraction": "colsample_bytree",
    "lambda_l1": "reg_alpha",
    "lambda_l2": "reg_lambda",
}
_KEPT = (
    *("learning_rate", "num_leaves", "max_depth", "max_bin", "min_data_in_bin", "max_delta_step"),
    *("extra_trees", "feature_fraction_bynode", "path_smooth", "linear_tree", "monotone_constraints"),
    *("is_unbalance", "scale_pos_weight", "pos_bagging_fraction", "neg_bagging_fraction", "sigmoid"),
    *("cat_l2", "cat_smooth", "min_data_per_group", "max_cat_threshold", "max_cat_to_onehot"),
    *("data_sample_strategy", "drop_rate", "use_missing", "zero_as_missing"),
)


def classifier_from(text: str) -> Any:
    """Return an LGBMClassifier that predicts with the saved booster, and refits with its settings."""
    import lightgbm

    # LightGBM ends the process over a file that stops among its trees.
    if "\nend of trees" not in text:
        raise SpsError("it is an incomplete LightGBM file; copy it again")
    objective = found[1] if (found := re.search(r"^objective=(\w+)", text, re.MULTILINE)) else "custom"
    if objective not in _PROBABILISTIC:
        raise SpsError(f"its objective, {objective}, gives no class probabilities")
    booster = lightgbm.Booster(model_str=text)

    # There is no public way from a booster to a classifier, so one of the same shape gets the booster.
    labels = np.arange(max(booster.num_model_per_iteration(), 2)).repeat(2)
    model = lightgbm.LGBMClassifier(n_estimators=1, verbose=-1)
    model.fit(np.zeros((len(labels), booster.num_feature())), labels)
    model._Booster = booster
    settings = {
        _RENAMED.get(key, key): value for key, value in booster.params.items() if key in (*_RENAMED, *_KEPT)
    }
    return model.set_params(n_estimators=booster.current_iteration(), **settings)


def is_fitted_lightgbm(part: Any) -> bool:
    return "_Booster" in getattr(part, "__dict__", ()) and hasattr(part, "booster_")


def names_in(model: Any) -> list[str] | None:
    """Return the feature names, or None if it was fitted on arrays, whose columns LightGBM names itself."""
    names: list[str] = model.booster_.feature_name()
    return None if names == [f"Column_{at}" for at in range(len(names))] else names


def categorical_positions(model: Any) -> list[int]:
    """Return the positions of the features that the model splits by category."""
    settings = model.booster_.params
    listed = settings.get("categorical_column") or settings.get("categorical_feature") or ()
    if isinstance(listed, list | tuple) and listed and all(isinstance(at, int) for at in listed):
        return list(listed)
    # The range of a number is written in brackets, and the codes of a category are not.
    ranges = re.findall(r"^feature_infos=(.*)", model.booster_.model_to_string(1), re.MULTILINE)[0].split()
    return [at for at, text in enumerate(ranges) if text != "none" and not text.startswith("[")]


def remember_categories(model: Any) -> None:
    """Make a clone take as categories the columns that were only named to `fit`."""
    positions = categorical_positions(model)
    already = any(key.startswith(("categorical_", "cat_feature", "cat_column")) for key in model.get_params())
    if len(positions) > len(model.booster_.pandas_categorical or ()) and not already:
        model.set_params(categorical_column=positions)


def typed_levels(model: Any, columns: list[pd.Series | None]) -> dict[int, list[Any]]:
    """Return the values of each feature that had pandas' category type, by position.

    LightGBM keeps these lists in order, but not whose they are. They go to the columns that they fit best.
    """
    lists: list[list[Any]] = model.booster_.pandas_categorical or []
    if not lists:
        return {}
    declared, spelled = categorical_positions(model), [set(map(normalise_label, levels)) for levels in lists]
    # For each count of lists, their best places among the columns so far.
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [])}
    for at, column in enumerate(columns):
        values = set() if column is None else set(map(normalise_label, column.dropna().unique()[:1000]))
        for count, (score, places) in list(best.items()):
            if count < len(lists):
                shared = len(values & spelled[count]) / max(len(values | spelled[count]), 1)
                fit = score + shared + 0.5 * (at in declared)
                if count + 1 not in best or fit > best[count + 1][0]:
                    best[count + 1] = (fit, [*places, at])
    return dict(zip(best[len(lists)][1], lists, strict=True))
