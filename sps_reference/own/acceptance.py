"""Finds the dtypes in which a model accepts the tables, by trying it on them."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pandas as pd

from sps_reference.adapter import probabilities_of
from sps_reference.datasets import Floats
from sps_reference.errors import SpsError
from sps_reference.own import catboost_models, categories, prediction_errors
from sps_reference.own.classes import classes_of
from sps_reference.own.columns import ModelColumns
from sps_reference.own.inspection import CategoricalColumns
from sps_reference.own.wrapping import with_steps


def accepted_types(
    model: Any,
    model_columns: ModelColumns,
    tables: dict[str, pd.DataFrame],
    categorical: Collection[str],
    coded: CategoricalColumns,
) -> dict[str, Any]:
    """Return the dtypes that columns need, or raise an error that says what the model refuses.

    CatBoost's categories are respelled in `tables`, which is by file, training first.
    """
    train, classes = next(iter(tables.values())), len(classes_of(model))

    def types_for(rows: pd.DataFrame, typed: dict[str, list[Any]]) -> dict[str, Any]:
        # As objects, CatBoost's codes stay integers in an array beside floats.
        return dict.fromkeys(coded.hashed, object) | {
            name: categories.category_type(rows[name], known, name in coded.lenient)
            for name, known in typed.items()
        }

    def predict(rows: pd.DataFrame, typed: dict[str, list[Any]]) -> Floats:
        ready = with_steps(model, model_columns, {}, {})
        given = rows.astype(types_for(rows, typed))
        return probabilities_of(ready, given, model_columns.is_named or ready is not model, classes)

    def refusal(typed: dict[str, list[Any]]) -> str | None:
        def trial(rows: pd.DataFrame) -> str | None:
            try:
                predict(rows, typed)
            except SpsError:
                raise
            except Exception as error:
                # CatBoost quotes the value that it refuses.
                first_line = "" if coded.hashed else str(error).strip().partition("\n")[0]
                return f"{type(error).__name__}: {first_line[:200]}".removesuffix(": ")
            return None

        for file, table in tables.items():
            if trial(table) is not None:
                return f"{file}: {prediction_errors.explain(table, train, categorical, trial)}"
        return None

    typed = {name: coded.levels[name] for name in coded.typed if model_columns.is_named}
    if coded.hashed:
        # If the model refuses these rows, the trial below says why.
        with suppress(Exception):
            catboost_models.respell(list(tables.values()), coded.hashed, lambda rows: predict(rows, typed))
    both = pd.concat(tables.values())
    if cause := refusal(typed):
        # A step deep in a pipeline may want the category type without our seeing it.
        typed = {name: [] for name in categorical if categories.is_text(both[name])}
        if not model_columns.is_named or not typed or refusal(typed):
            raise SpsError(cause)
    return types_for(both, typed)
