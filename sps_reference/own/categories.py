"""Carries categories through a CSV file, so that the model gets them as it was fitted on them."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from sps_reference.adapter import levels_of
from sps_reference.own.classes import normalise_label
from sps_reference.own.wording import rows_where
from sps_reference.tables.numbers import has_unit


def is_text(column: pd.Series) -> bool:
    return not pd.api.types.is_numeric_dtype(column)


def holds_units(column: pd.Series) -> bool:
    values = column.dropna().unique()
    return is_text(column) and len(values) > 0 and all(has_unit(str(value)) for value in values)


def category_warnings(name: str, columns: dict[str, pd.Series], known: list[Any]) -> Iterator[str]:
    """Warn of values that a model may accept although they were not meant. `columns` is by file."""
    if all(map(holds_units, columns.values())):
        yield (
            f"column {name!r} holds numbers with a unit, and is read as categories, which no attack changes; "
            "if it is a measurement, keep only the numbers"
        )
    for file, column in columns.items() if known else ():
        if unknown := set(column.dropna().unique()) - set(known):
            yield (
                f"{file}: column {name!r} holds a category that the model was not fitted on, in "
                f"{rows_where(column.isin(unknown))}; check its spelling"
            )


def respell_as_known(columns: list[pd.Series], known: list[Any]) -> list[pd.Series]:
    """Give one column the same type in each table, and spell its values as the model knows them."""
    words = {normalise_label(level): level for level in known if isinstance(level, str)}
    if not words and not any(map(is_text, columns)):
        alike = len({column.dtype for column in columns}) == 1
        return columns if alike else [column.astype(np.float64) for column in columns]

    values = list({value for column in columns for value in column.dropna().unique()})
    texts = [value if isinstance(value, str) else normalise_label(value) for value in values]
    exact = set(known)
    respelled: dict[Any, Any] = {}
    for value, text, is_gap in zip(values, texts, _read_as_missing(texts), strict=True):
        # A model that has never seen "None" or "NA" was fitted on a table in which pandas made gaps of them.
        otherwise = np.nan if is_gap and words else text
        respelled[value] = text if text in exact else words.get(normalise_label(text), otherwise)
    return [column.map(respelled) for column in columns]


def placeholders(column: pd.Series) -> dict[str, str]:
    """Return a placeholder for each text that `read_csv` would turn into a number, a boolean or NaN."""
    texts = pd.Series(column.dropna().unique(), dtype=object)
    if not is_text(column) or texts.empty:
        return {}
    misread = pd.to_numeric(texts, errors="coerce").notna() | texts.str.lower().isin(["true", "false"])
    return {text: f"'{text}'" for text in texts[misread | np.array(_read_as_missing(texts))]}


def category_type(column: pd.Series, known: list[Any], is_lenient: bool) -> pd.CategoricalDtype:
    """Return a dtype of the categories that the model knows or, if it does not say, of the column's."""
    # XGBoost would take some unknown values for the next known one, without a word.
    if known and not column.dropna().isin(known).all():
        if is_lenient:
            return pd.CategoricalDtype([*known, *levels_of(column[~column.isin(known)])])
        raise ValueError(f"column {column.name!r} holds a category that the model does not know")
    levels = pd.Index(known) if known else levels_of(column)
    # Gaps make floats of whole numbers, and XGBoost takes no floats as categories.
    if levels.dtype.kind == "f" and (levels == levels.astype(np.int64)).all():
        levels = levels.astype(np.int64)
    return pd.CategoricalDtype(levels)


def _read_as_missing(texts: Iterable[str]) -> list[bool]:
    written = pd.DataFrame({"text": list(texts)}).to_csv()
    return pd.read_csv(io.StringIO(written), dtype=str)["text"].isna().tolist()
