"""Declares and validates an audit's options, from the command line, a variant file or a dict."""

import os
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from sps_reference.errors import SpsError
from sps_reference.settings import SURROGATES, Settings


@dataclass(frozen=True)
class Option:
    kind: Literal[
        "path",
        "text",
        "value",
        "names",
        "checks",
        "whole",
        "number",
        "surrogate",
        "risk",
        "by column",
        "shadows",
    ]
    metavar: str
    help: str
    least: int = 1


INPUT_CHECKS = ("ids", "overlap", "blank", "units", "scaling", "order", "classes", "swapped", "seen", "train")
MODEL_OPTIONS = {
    "model_file": Option(
        "path",
        "FILE",
        "Your classifier: pickle, joblib, skops, XGBoost, LightGBM, CatBoost or ONNX. A pickle runs code.",
    ),
    "train": Option("path", "FILE", "The table that it was trained on."),
    "test": Option("path", "FILE", "A table that it has not seen."),
    "label": Option("text", "COLUMN", "The column that holds the outcome."),
    "positive": Option("value", "VALUE", "The label of the positive class, unless labels are 0 and 1."),
    "positive_class": Option("value", "VALUE", "The model's own name for that class, if it differs."),
    "categorical": Option("names", "COLUMNS", "Columns whose numbers are category codes."),
    "trust": Option("names", "TYPES", "More types to trust in a skops file."),
    "accept": Option("checks", "CHECKS", "Input checks whose error is to be a warning, such as units."),
}
AUDIT_OPTIONS = {
    "fixed": Option("names", "COLUMNS", "Columns that no attack may change, such as age."),
    "epsilon": Option("number", "X", "The size of the attack, in each column's own units."),
    "surrogate": Option("surrogate", "KIND", f"How the surrogate is fitted: {' or '.join(SURROGATES)}."),
    "attacked_rows": Option("whole", "N", "Test rows to attack.", least=2),
    "pool_cap": Option("whole", "N", "Training rows for the shadow models.", least=4),
    "walks": Option("whole", "N", "Walks toward the decision boundary."),
    "step_size": Option("number", "X", "The length of a walk's step."),
    "max_steps": Option("whole", "N", "The most steps of a walk."),
    "seed": Option("whole", "N", "The seed of the audit's draws and forests.", least=0),
}
DEFAULT_BUDGET = 0.1
DEFAULT_SHADOWS = 8
# These change the assessment, and never the SPS.
ASSESSMENT_OPTIONS = {
    "threshold": Option("risk", "P", "The risk from which the model alarms. By default its own, or 0.5."),
    "subgroup": Option("names", "COLUMNS", "Columns whose groups are each tested for leaks, such as sex."),
    "budget": Option(
        "number", "X", f"How far an attack may move a column, in its spread ({DEFAULT_BUDGET})."
    ),
    "error": Option("by column", "COLUMN=X", "A column's error of measurement, as its budget; repeatable."),
    "range": Option("by column", "COLUMN=LOW:HIGH", "A column's possible values; repeatable."),
    "shadows": Option(
        "shadows", "N", f"Refits of the model for the privacy attack ({DEFAULT_SHADOWS}), or 0."
    ),
}
OPTIONS = MODEL_OPTIONS | {"data": Option("path", "DIR", "Your MIMIC-IV extract, for a mimic_ variant.")}
OPTIONS |= AUDIT_OPTIONS | ASSESSMENT_OPTIONS
REQUIRED = ("model_file", "train", "test", "label")
_MOST = 2**31 - 1


def flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def checked(options: Mapping[str, Any], file: Path | None = None) -> dict[str, Any]:
    """Validate the options that are set, and return them in their usual form.

    Paths become absolute, from `file`'s folder if given.
    """
    result = {}
    for key, value in options.items():
        if key not in OPTIONS:
            raise SpsError(f"unknown option {key!r}")
        if value is None or value in ((), []):
            continue
        try:
            result[key] = _converted(OPTIONS[key], value, file.parent if file else Path())
        except ValueError as error:
            where = f"{file}: {key}" if file else flag(key)
            raise SpsError(f"{where} must be {error}, not {value!r}") from None
    return result


def settings_from(options: Mapping[str, Any], defaults: Settings) -> Settings:
    return replace(defaults, **{f.name: options[f.name] for f in fields(Settings) if f.name in options})


def split_names(given: Iterable[str], known: Collection[str] = ()) -> list[str]:
    """Split a list of names at its commas, except within a known name."""
    parts = (
        part for text in given for part in ([text] if text in known else map(str.strip, text.split(",")))
    )
    return list(dict.fromkeys(filter(None, parts)))


def _converted(option: Option, value: object, folder: Path) -> object:
    """Convert an option's value, or raise ValueError with what was expected."""
    match option.kind, value:
        case "path", str() | Path() if value and "\0" not in str(value):
            # Path.expanduser would raise for an unknown user, and so for a file named ~$train.csv.
            return str((folder / os.path.expanduser(value)).absolute())  # noqa: PTH111
        case "text", str() if value:
            return value
        case "value", str() | int() | float():
            return str(value)
        case "by column", dict():  # a table of a variant file
            return [f"{k}={':'.join(map(str, v)) if isinstance(v, list) else v}" for k, v in value.items()]
        case "risk", int() | float() if 0 < value < 1:
            return float(value)
        case "shadows", int() if not isinstance(value, bool) and (value == 0 or 6 <= value <= 256):
            return value
        case "names" | "by column", str():
            return [value]
        case "names" | "by column", list() | tuple() if all(isinstance(name, str) for name in value):
            return list(value)
        case "checks", str() | list() | tuple():
            names = split_names([value] if isinstance(value, str) else map(str, value))
            if set(names) <= set(INPUT_CHECKS):
                return sorted(names)
        case "whole", int() if not isinstance(value, bool) and option.least <= value <= _MOST:
            return value
        case "number", int() | float() if not isinstance(value, bool) and 0 < value <= sys.float_info.max:
            return float(value)
        case "surrogate", str() if value in SURROGATES:
            return value
    expected = {
        "path": "a path",
        "text": "a column's name",
        "value": "text, a number or a boolean",
        "names": "a list of names",
        "checks": f"among {', '.join(INPUT_CHECKS)}",
        "whole": f"a whole number from {option.least} to {_MOST}",
        "number": "a number above 0",
        "risk": "a risk between 0 and 1",
        "by column": "a value for each of some columns",
        "shadows": "0, or a whole number from 6 to 256",
        "surrogate": " or ".join(SURROGATES),
    }
    raise ValueError(expected[option.kind])
