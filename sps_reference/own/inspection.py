"""Finds the columns that a model treats as categories, which may well hold numbers."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from sps_reference.own import catboost_models, lightgbm_models
from sps_reference.own.onnx_models import OnnxClassifier
from sps_reference.own.parts import inner_models, working_steps

# A part's input: the table's column at each position, or None where an earlier step made the values.
Columns = list[str | None]


@dataclass
class CategoricalColumns:
    """Holds each categorical column's known values, if the model tells them, and which need pandas' dtype."""

    levels: dict[str, list[Any]] = field(default_factory=dict)
    typed: list[str] = field(default_factory=list)
    # LightGBM takes an unknown value in these for a gap.
    lenient: list[str] = field(default_factory=list)
    # CatBoost takes these as text or integers, and keeps only their hashes.
    hashed: list[str] = field(default_factory=list)


def categorical_columns(model: Any, columns: list[str], train: pd.DataFrame) -> CategoricalColumns:
    """Find the model's categorical columns.

    `columns` are all that the model was fitted with, and `train` has those that it reads.
    """
    found = CategoricalColumns()
    _inspect(model, columns, train, found)
    return found


def _inspect(part: Any, columns: list[str], train: pd.DataFrame, found: CategoricalColumns) -> None:
    if inner := inner_models(part):
        for model in inner:
            _inspect(model, columns, train, found)
    elif isinstance(part, Pipeline):
        # Behind any other step, the values are no longer those of the table.
        steps = [step for step in working_steps(part) if not isinstance(step, SimpleImputer)]
        _inspect(next(iter(steps), None), columns, train, found)
        if len(steps) == 2 and isinstance(steps[0], ColumnTransformer):
            _inspect_trees(steps[1], _passed_through(steps[0], columns), train, found)
    elif isinstance(part, ColumnTransformer):
        for name, positions in getattr(part, "_transformer_to_input_indices", {}).items():
            _inspect(part.named_transformers_.get(name), [columns[at] for at in positions], train, found)
    elif isinstance(part, OnnxClassifier):
        found.levels |= {columns[at]: known for at, known in part.levels.items()}
    elif len(getattr(part, "categories_", ())) == len(columns) > 0:
        found.levels |= {name: list(known) for name, known in zip(columns, part.categories_, strict=True)}
    elif getattr(part, "is_categorical_", None) is not None:
        found.levels |= {name: [] for name, flag in zip(columns, part.is_categorical_, strict=False) if flag}
    elif hasattr(part, "get_booster"):
        _inspect_booster(part.get_booster(), columns, found)
    else:
        _inspect_trees(part, list(columns), train, found)


def _passed_through(step: ColumnTransformer, columns: list[str]) -> Columns:
    made: Columns = []
    for name, place in getattr(step, "output_indices_", {}).items():
        part = step.named_transformers_.get(name)
        if isinstance(part, FunctionTransformer) and part.func is None:
            made += [columns[at] for at in step._transformer_to_input_indices[name]]
        else:
            made += [None] * (place.stop - place.start)
    return made


def _inspect_trees(part: Any, columns: Columns, train: pd.DataFrame, found: CategoricalColumns) -> None:
    """Add the categorical columns of a LightGBM or CatBoost model to `found`."""
    names = {at: name for at, name in enumerate(columns) if name is not None}
    for inner in inner_models(part):
        _inspect_trees(inner, columns, train, found)
    if lightgbm_models.is_fitted_lightgbm(part) and part.booster_.num_feature() == len(columns):
        typed = lightgbm_models.typed_levels(
            part, [None if name is None else train[name] for name in columns]
        )
        levels: dict[int, list[Any]] = {at: [] for at in lightgbm_models.categorical_positions(part)} | typed
        found.levels |= {names[at]: known for at, known in levels.items() if at in names}
        found.typed += [names[at] for at in typed if at in names]
        found.lenient += [names[at] for at in typed if at in names]
    elif catboost_models.is_catboost(part) and len(part.feature_names_ or ()) == len(columns):
        hashed = [names[at] for at in part.get_cat_feature_indices() if at in names]
        found.levels |= {name: [] for name in hashed if name not in found.levels}
        found.hashed += hashed


def _inspect_booster(booster: Any, columns: list[str], found: CategoricalColumns) -> None:
    kinds = zip(columns, booster.feature_types or (), strict=False)
    names = [name for name, kind in kinds if kind == "c"]
    # XGBoost stores the values from 3.1 on.
    stores = names and hasattr(booster, "get_categories")
    known = dict(booster.get_categories(export_to_arrow=True).to_arrow() or ()) if stores else {}
    for name in names:
        # As numpy's numbers, because XGBoost insists on the width of integer that it was fitted on.
        values = known.get(name)
        found.levels[name] = [] if values is None else list(values.to_numpy(zero_copy_only=False))
    found.typed += names
