"""Loads CatBoost models as classifiers that can be refitted, and matches their spelling of categories."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sps_reference.datasets import Floats
from sps_reference.errors import SpsError
from sps_reference.own.categories import is_text
from sps_reference.own.parts import library_of

_PROBABILISTIC = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")
# They print, write files, or fit only the labels and the validation rows of the first training.
_NOT_FOR_REFITS = (
    *("verbose", "silent", "verbose_eval", "logging_level", "train_dir", "save_snapshot", "snapshot_file"),
    *("class_names", "classes_count", "use_best_model"),
)
_UNKNOWN = "a category that no model knows"
# Ways to write a whole number, the plain one first. A table is read as the same number from each.
Style = Callable[[int], str]
_NUMBER_STYLES: list[Style] = [str, "{}.0".format, *(f"{{:0{width}}}".format for width in range(2, 9))]
_BOOLEAN_STYLES: list[Style] = [
    words.__getitem__ for words in (("False", "True"), ("false", "true"), ("FALSE", "TRUE"))
]
_GAP_WORDS = ("nan", "NaN", "NA", "N/A", "<NA>", "None", "NULL", "null", "")
_PROBED_ROWS = 1000


def read(path: Path, kind: str) -> Any:
    """Load a CatBoost file, whose `kind` is cbm or json."""
    import catboost

    return classifier_from(catboost.CatBoost().load_model(str(path), format=kind))


def classifier_from(model: Any) -> Any:
    """Convert the general CatBoost that `train` and `load_model` give into a CatBoostClassifier."""
    import catboost

    loss = str(model.get_all_params().get("loss_function")).partition(":")[0]
    if loss not in _PROBABILISTIC:
        raise SpsError(f"its loss function, {loss}, gives no class probabilities")
    return catboost.to_classifier(model)


def is_catboost(part: Any) -> bool:
    return library_of(part) == "catboost" and "_init_params" in getattr(part, "__dict__", ())


def names_in(model: Any) -> list[str] | None:
    """Return the feature names, or None if it was fitted on arrays, whose columns CatBoost numbers."""
    names: list[str] = model.feature_names_ or []
    return None if names == [str(at) for at in range(len(names))] else names


def make_refittable(model: Any) -> None:
    """Make its clones fit silently, with its categories, and write no catboost_info folder."""
    settings = model._init_params  # set_params refuses a fitted model
    for key in _NOT_FOR_REFITS:
        settings.pop(key, None)
    settings.update(allow_writing_files=False, logging_level="Silent")
    if model.is_fitted() and (positions := model.get_cat_feature_indices()):
        settings["cat_features"] = positions
    # get_params copies lists, which makes scikit-learn refuse to clone.
    settings.update({key: tuple(value) for key, value in settings.items() if isinstance(value, list)})


def respell(tables: list[pd.DataFrame], names: list[str], predict: Callable[[pd.DataFrame], Floats]) -> None:
    """Give categories the spelling that the model learnt, where reading the table lost it: 01, True or nan.

    CatBoost keeps only hashes, and takes any other spelling for a new category without a word. So the
    right spelling is the one that it tells from a new category.
    """
    plain = {name: [_styled(table[name], str) for table in tables] for name in names}
    rows = tables[0].assign(**{name: plain[name][0].fillna(_UNKNOWN) for name in names})
    rows = rows.sample(min(len(rows), _PROBED_ROWS), random_state=0)

    def recognised(name: str, values: pd.Series | str) -> int:
        tried = values if isinstance(values, str) else values[rows.index].fillna(_UNKNOWN)
        found, unknown = (predict(rows.assign(**{name: each})) for each in (tried, _UNKNOWN))
        return int(np.any(found != unknown, axis=1).sum())

    for name in names:
        first, has_gaps = tables[0][name], any(table[name].isna().any() for table in tables)
        is_binary = all(table[name].dropna().isin([0, 1]).all() for table in tables)
        styles = _NUMBER_STYLES[: 1 if is_text(first) else None] + _BOOLEAN_STYLES * is_binary
        style = max(styles, key=lambda each: recognised(name, _styled(first, each)))
        gap = next((word for word in _GAP_WORDS if recognised(name, word)), None) if has_gaps else None
        if style is not str or has_gaps or first.dtype.kind == "f":
            for table in tables:
                column = _styled(table[name], style)
                table[name] = column if gap is None else column.fillna(gap)


def _styled(column: pd.Series, style: Style) -> pd.Series:
    def text(value: Any) -> str:
        is_whole = not isinstance(value, str) and float(value).is_integer()
        return style(int(value)) if is_whole else str(value)

    return column.map({value: text(value) for value in column.dropna().unique()}).astype(object)
