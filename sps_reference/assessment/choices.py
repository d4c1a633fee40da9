"""The assessment's options, checked against the model's columns."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sps_reference.assessment.leaks import LEAST_ROWS
from sps_reference.errors import SpsError
from sps_reference.options import DEFAULT_BUDGET, DEFAULT_SHADOWS, split_names
from sps_reference.own.classes import normalise_label
from sps_reference.own.columns import labelled_table
from sps_reference.own.names import find_name
from sps_reference.own.wording import list_names
from sps_reference.subject import Subject

_MOST_VALUES = 20
_QUARTERS = ("lowest", "second", "third", "highest")


@dataclass(frozen=True)
class Choices:
    budget: float = DEFAULT_BUDGET
    shadows: int = DEFAULT_SHADOWS
    errors: Mapping[str, float] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)


def choices_from(options: Mapping[str, Any], subject: Subject) -> Choices:
    errors, ranges = {}, {}
    for name, text in _by_column(options.get("error", ()), "--error", subject):
        errors[name] = _number(text, f"--error {name}", "a number from 0, such as 0.2")
        if errors[name] < 0:
            raise SpsError(f"--error {name} must be a number from 0, not {text!r}")
    for name, text in _by_column(options.get("range", ()), "--range", subject):
        low, colon, high = (part.strip() for part in text.partition(":"))
        ends = [
            _number(end, f"--range {name}", "LOW:HIGH, such as 70:100") if end else None
            for end in (low, high)
        ]
        ranges[name] = (-math.inf if ends[0] is None else ends[0], math.inf if ends[1] is None else ends[1])
        column = subject.train.features[:, subject.train.columns.index(name)]
        if not colon or ranges[name][0] >= ranges[name][1]:
            raise SpsError(f"--range {name} must be LOW:HIGH, such as 70:100, not {text!r}")
        if ((column < ranges[name][0]) | (column > ranges[name][1])).sum() > np.isfinite(column).sum() / 2:
            raise SpsError(f"--range {name}={text} leaves out most of that column's values; check its units")
    return Choices(
        options.get("budget", DEFAULT_BUDGET), options.get("shadows", DEFAULT_SHADOWS), errors, ranges
    )


def _by_column(given: Sequence[str], flag: str, subject: Subject) -> Iterator[tuple[str, str]]:
    for item in (item for text in given for item in (text.split(",") if text.count("=") > 1 else [text])):
        wanted, equals, value = item.rpartition("=")
        if not equals:
            raise SpsError(f"{flag} takes COLUMN=VALUE, not {item!r}")
        name = _column(wanted.strip(), subject.train.columns, flag, "the model's columns")
        if not subject.movable[subject.train.columns.index(name)]:
            raise SpsError(f"{flag} names {name!r}, which is fixed or categorical, so no attack changes it")
        yield name, value.strip()


def _number(text: str, what: str, expected: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise SpsError(f"{what} must be {expected}, not {text!r}")


def _column(wanted: str, columns: Collection[str], flag: str, among: str) -> str:
    if (name := find_name(wanted, columns, flag)) is None:
        raise SpsError(f"{flag} names {wanted!r}, which is not among {among}: {list_names(list(columns))}")
    return name


def subgroups_from(given: Sequence[str], train: Path, test: Path, label: str) -> dict[str, NDArray[np.bool_]]:
    """Return who is in each subgroup, over the training rows and then the test rows.

    The columns come from the tables as they were given, since the model need not take them.
    """
    tables = {path: labelled_table(path, label) for path in (train, test)} if given else {}
    groups: dict[str, NDArray[np.bool_]] = {}
    for wanted in split_names(given, list(tables[train].columns) if tables else ()):
        found = [
            t[_column(wanted, list(t.columns), "--subgroup", f"{p.name}'s columns")]
            for p, t in tables.items()
        ]
        groups |= _groups(str(found[0].name), pd.concat(found, ignore_index=True))
    return groups


def _groups(name: str, column: pd.Series) -> dict[str, NDArray[np.bool_]]:
    if column.nunique() <= _MOST_VALUES:
        values = column.map(lambda value: "missing" if pd.isna(value) else normalise_label(value))
        # A rare value could identify a patient, so it is not written down.
        values = values.where(values.map(values.value_counts()) >= LEAST_ROWS, "a rare value")
        return {f"{name} = {value}": (values == value).to_numpy() for value in sorted(values.unique())}
    if not pd.api.types.is_numeric_dtype(column):
        raise SpsError(f"--subgroup {name} has {column.nunique():,} values, and the limit is {_MOST_VALUES}")
    quarter = np.ceil(4 * column.rank(pct=True).to_numpy())
    groups = {f"{name} in its {word} quarter": quarter == number for number, word in enumerate(_QUARTERS, 1)}
    return {name: chosen for name, chosen in groups.items() if chosen.any()}
