"""Writing the clean tables and the plain pickle of the user's model."""

import warnings
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.exceptions import InconsistentVersionWarning

from sps_reference.adapter import probabilities_of
from sps_reference.errors import SpsError
from sps_reference.layout import Layout
from sps_reference.options import split_names
from sps_reference.own import categories, refusals
from sps_reference.own.classes import binary_labels
from sps_reference.own.columns import feature_tables, names_in
from sps_reference.own.inspection import coded_columns
from sps_reference.own.loading import load_model
from sps_reference.own.portable import write_model
from sps_reference.tables import read_table

TRAIN_FILE, TEST_FILE, MODEL_FILE = "train.csv", "test.csv", "model.pkl"
Tables = dict[str, pd.DataFrame]


def write_files(options: Mapping[str, Any], folder: Path, warn: Callable[[str], None]) -> Layout:
    label = options["label"]
    paths = [Path(options["train"]), Path(options["test"])]
    files = [path.name for path in paths]
    if files[0] == files[1]:
        files = [f"{files[0]} (--train)", f"{files[1]} (--test)"]
    whole = {file: read_table(path, label) for file, path in zip(files, paths, strict=True)}
    model = _load(Path(options["model_file"]), split_names(options.get("trust", ())), warn)

    outcomes = {file: table[label] for file, table in whole.items()}
    labels, index = binary_labels(outcomes, model, options.get("positive"), options.get("positive_class"))
    tables = feature_tables(whole, model, label, warn)
    columns, frames = list(tables[files[0]].columns), names_in(model) is not None

    coded = coded_columns(model, columns)
    categorical = _categorical(tables, [*coded.levels, *split_names(options.get("categorical", ()), columns)])
    for name in categorical:
        known = categories.as_known([table[name] for table in tables.values()], coded.levels.get(name, []))
        for table, column in zip(tables.values(), known, strict=True):
            table[name] = column
    both = pd.concat(tables.values())
    typed = {name: coded.levels[name] for name in coded.typed if frames}
    if refusal := _refusal(model, tables, categorical, typed):
        # A step deep in a pipeline may want the category type without our seeing it.
        typed = {name: [] for name in categorical if categories.is_text(both[name])}
        if not frames or not typed or _refusal(model, tables, categorical, typed):
            raise SpsError(refusal)
    types = {name: categories.category_type(both[name], known) for name, known in typed.items()}
    for name in categorical:
        by_file = {file: table[name] for file, table in tables.items()}
        for doubt in categories.doubts(name, by_file, coded.levels.get(name, [])):
            warn(doubt)

    stand_ins = {name: found for name in categorical if (found := categories.disguises(both[name]))}
    for table, outcome, name in zip(tables.values(), labels, (TRAIN_FILE, TEST_FILE), strict=True):
        clean = table.replace(stand_ins) if stand_ins else table
        pd.concat([outcome, clean], axis=1).to_csv(folder / name, index=False)
    write_model(categories.with_steps(model, stand_ins, types, frames), folder / MODEL_FILE)
    return Layout(index, frames or bool(stand_ins), categorical=categorical)


def _load(path: Path, trust: Collection[str], warn: Callable[[str], None]) -> Any:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = load_model(path, trust)
    if old := next((w.message for w in caught if isinstance(w.message, InconsistentVersionWarning)), None):
        warn(
            f"the model was saved with scikit-learn {old.original_sklearn_version} and is audited with "
            f"{old.current_sklearn_version}, where it may predict differently"
        )
    return model


def _categorical(tables: Tables, declared: Collection[str]) -> tuple[str, ...]:
    columns = next(iter(tables.values())).columns
    if unknown := [name for name in declared if name not in columns]:
        raise SpsError(f"--categorical names {unknown[0]!r}, which is not among the model's columns")
    return tuple(
        name
        for name in columns
        if name in declared or any(table[name].dtype.kind not in "iuf" for table in tables.values())
    )


def _refusal(
    model: Any, tables: Tables, categorical: Collection[str], typed: dict[str, list[Any]]
) -> str | None:
    """Why the model does not take the tables, when the `typed` columns have pandas' category type."""

    def trial(rows: pd.DataFrame) -> str | None:
        try:
            given = rows.astype({name: categories.category_type(rows[name], typed[name]) for name in typed})
            probabilities_of(model, given, names_in(model) is not None)
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            return f"{type(error).__name__}: {first_line[:200]}"
        return None

    train = next(iter(tables.values()))
    for file, table in tables.items():
        if trial(table) is not None:
            return f"{file}: {refusals.explain(table, train, categorical, trial)}"
    return None
