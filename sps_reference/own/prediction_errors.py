"""Finds the column and the rows for which a model refuses a table."""

from collections.abc import Callable, Collection

import pandas as pd

from sps_reference.own.categories import holds_units, is_text
from sps_reference.own.wording import rows_where

# Gives the model's complaint about some rows, or None if it takes them.
Trial = Callable[[pd.DataFrame], str | None]

NO_COLUMN_AT_FAULT = "the model cannot predict from it"
_COLUMNS_SHOWN = 3
_MOST_TRIALS = 200


def explain(table: pd.DataFrame, train: pd.DataFrame, categorical: Collection[str], trial: Trial) -> str:
    """Say which values the model refuses.

    This starts from a row that it takes, and puts the table's values back a column at a time.
    """
    texts = [name for name in table.columns if is_text(table[name])]
    usual = pd.DataFrame({name: [_usual_value(train[name])] for name in train.columns})
    if trial(usual) is not None:
        # Then the text itself may be what it refuses.
        usual = usual.assign(**dict.fromkeys(texts, 0.0))
    faults = []
    if trial(usual) is None:
        for name in table.columns:
            if fault := _fault(table[name], usual, name in categorical, trial):
                faults.append(f"column {name!r} {fault}")
    if not faults:
        return f"{NO_COLUMN_AT_FAULT} ({trial(table)})"
    more = f"; and {len(faults) - _COLUMNS_SHOWN} more columns" if len(faults) > _COLUMNS_SHOWN else ""
    return "; ".join(faults[:_COLUMNS_SHOWN]) + more


def _usual_value(column: pd.Series) -> object:
    return column.mode().iloc[0] if column.notna().any() else 0.0


def _fault(column: pd.Series, usual: pd.DataFrame, is_categorical: bool, trial: Trial) -> str | None:
    def refuses(values: pd.Series) -> bool:
        rows = usual.iloc[[0] * len(values)].reset_index(drop=True)
        rows[column.name] = values.to_numpy()
        return len(values) > 0 and trial(rows) is not None

    values = column.dropna().drop_duplicates()
    if refuses(values):
        if is_text(column) and not is_text(usual[column.name]):
            fix = "keep only the number in each cell" if holds_units(column) else "encode it as for training"
            return f"holds text, and the model takes numbers there; {fix}"
        tried = values[:_MOST_TRIALS] if is_categorical else values[:0]
        refused = [value for value in tried if refuses(pd.Series([value]))]
        where = f" in {rows_where(column.isin(refused))}" if refused else ""
        return f"holds {'a category' if is_categorical else 'a value'} that the model does not take{where}"
    if refuses(column[column.isna()][:1]):
        return f"is missing in {rows_where(column.isna())}, and the model takes no missing value there"
    return None
