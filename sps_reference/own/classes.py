"""Works out which label is the positive one, in the tables and in the model."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sps_reference.errors import SpsError
from sps_reference.own.wording import list_names, rows_where

_USUAL = ({"0", "1"}, {"-1", "1"})


def normalise_label(value: object) -> str:
    """Normalise a label, so that 1, 1.0, "1", True and "true" are equal."""
    text = str(value).strip()
    with suppress(ValueError):
        return repr(float(text)).removesuffix(".0")
    return {"true": "1", "false": "0"}.get(text.lower(), text)


def classes_of(model: Any) -> list[str]:
    """Return the model's classes, or 0 and 1 if it does not say."""
    classes = getattr(model, "classes_", None)
    return [normalise_label(value) for value in (() if classes is None else classes)] or ["0", "1"]


def binary_labels(
    labels: dict[str, pd.Series], model: Any, positive: str | None, positive_class: str | None
) -> tuple[list[pd.Series], int]:
    """Return each table's labels as 0 and 1, and the model's column for 1. `labels` is by file name."""
    classes = classes_of(model)
    if len(classes) > 2:
        return _against_the_rest(labels, classes, positive, positive_class)
    spelled = [_spelled(file, column, 2) for file, column in labels.items()]
    values, column = set().union(*spelled), next(iter(labels.values())).name
    if len(values) > 2:
        raise SpsError(
            f"column {column!r} must hold the same two classes in both tables: {list_names(values)}"
        )

    chosen = None if positive is None else _match(positive, values)
    if chosen is None and values in _USUAL and (positive is None or _match(positive, classes)):
        chosen, positive_class = "1", positive_class or positive
    if chosen is None:
        given = "" if positive is None else f", not {positive!r}"
        raise SpsError(
            f"column {column!r} holds {list_names(values)}{given}; name one with --positive: "
            "the outcome whose risk the model predicts"
        )

    if positive_class is not None:
        own_name = _match(positive_class, classes)
    elif {_match(value, classes) for value in values} == set(classes):
        own_name = _match(chosen, classes)
    else:
        own_name = "1" if set(classes) in _USUAL else None
    if own_name is None:
        raise SpsError(
            f"the model's classes are {list_names(classes)}, "
            f"and column {column!r} holds {list_names(values)}; "
            "name the model's positive one with --positive-class"
        )
    return [(each == chosen).astype(np.int64) for each in spelled], classes.index(own_name)


def _against_the_rest(
    labels: dict[str, pd.Series], classes: list[str], positive: str | None, positive_class: str | None
) -> tuple[list[pd.Series], int]:
    if positive is None:
        raise SpsError(
            f"the model has {len(classes)} classes, {list_names(classes)}; name the one to audit against the "
            "rest with --positive"
        )
    spelled = {file: _spelled(file, column, len(classes)) for file, column in labels.items()}
    values, column = set().union(*spelled.values()), next(iter(labels.values())).name
    chosen, own_name = _match(positive, values), _match(positive_class or positive, classes)
    strangers = {value for value in values if _match(value, classes) is None}
    if chosen is None and own_name and values in _USUAL and strangers:
        chosen = "1"  # the table says only whether a row is of that class
    elif chosen is None:
        raise SpsError(
            f"column {column!r} holds {list_names(values)}, not {positive!r}; name one with --positive"
        )
    elif own_name is None or (strangers and positive_class is None):
        raise SpsError(
            f"the model's classes are {list_names(classes)}, "
            f"and column {column!r} holds {list_names(values)}; "
            "correct the labels, or name the model's positive class with --positive-class"
        )
    for file, each in spelled.items():
        if not (each == chosen).any():
            raise SpsError(f"{file}: column {column!r} never holds {positive!r}, so there is no score")
    return [(each == chosen).astype(np.int64) for each in spelled.values()], classes.index(own_name)


def _spelled(file: str, labels: pd.Series, most: int) -> pd.Series:
    if labels.isna().any():
        raise SpsError(
            f"{file}: the label {labels.name!r} is missing in {rows_where(labels.isna())}; "
            "fill it in, or delete such rows, as those of totals or units"
        )
    spelled = labels.map({value: normalise_label(value) for value in labels.unique()})
    if spelled.nunique() == 1:
        raise SpsError(f"{file}: column {labels.name!r} holds one class only, so there is no score")
    if spelled.nunique() > most:
        others = ~spelled.isin(spelled.value_counts().index[:most])
        fix = "check --label" if others.mean() > 0.5 else f"the rarer ones are in {rows_where(others)}"
        raise SpsError(
            f"{file}: column {labels.name!r} holds {spelled.nunique():,} classes, "
            f"and the model has {most}; {fix}"
        )
    return spelled


def _match(wanted: str, choices: Iterable[str]) -> str | None:
    text = normalise_label(wanted)
    alike = [choice for choice in choices if choice.casefold() == text.casefold()]
    return text if text in alike else alike[0] if len(alike) == 1 else None
