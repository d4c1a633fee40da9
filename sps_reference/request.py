"""Resolves which model to audit and how, by checking a variant and its options against each other."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sps_reference.cache import file_digest
from sps_reference.errors import SpsError
from sps_reference.icu import ICU_VARIANTS
from sps_reference.options import MODEL_OPTIONS, OPTIONS, REQUIRED, checked, flag
from sps_reference.variant_file import read_variant_file

CUSTOM = "custom"
MODEL_FILES = {
    "baseline": "baseline_lr_model.pkl",
    "calibrated": "calibrated_rf_model.pkl",
    "hardened": "hardened_xgb_model.pkl",
}
BUILT_IN: tuple[str, ...] = (*MODEL_FILES, *ICU_VARIANTS)


@dataclass(frozen=True)
class Request:
    """Describes one audit. `variant` is a built-in's name or CUSTOM, and `name` is what to call it."""

    variant: str
    name: str
    options: dict[str, Any]

    def fingerprint(self) -> dict[str, Any]:
        """Return all that the result depends on, with files represented by their content."""
        return {
            key: _digests(key, Path(value)) if OPTIONS[key].kind == "path" else value
            for key, value in self.options.items()
        }

    def paths(self) -> list[str]:
        """Return the files and folders that the options name."""
        return [value for key, value in self.options.items() if OPTIONS[key].kind == "path"]


def is_variant_file(variant: str) -> bool:
    return variant.lower().endswith(".toml")


def variant_path(variant: str) -> Path:
    return Path(os.path.expanduser(variant))  # noqa: PTH111 (Path's own raises for an unknown user)


def check_variant(variant: str) -> None:
    """Raise SpsError, naming the choices, unless `variant` has the form of one."""
    if variant not in (*BUILT_IN, CUSTOM) and not is_variant_file(variant):
        raise SpsError(f"unknown variant {variant!r}; choose from {', '.join(BUILT_IN)}, or a .toml file")


def is_private(variant: str, options: Mapping[str, Any] | None = None) -> bool:
    """Tell whether the data may be patients'. Reads no file."""
    is_public = variant in BUILT_IN and not variant.startswith("mimic_")
    return not is_public or any((options or {}).get(key) for key in (*REQUIRED, "data"))


def resolve(variant: str, options: Mapping[str, Any]) -> Request:
    """Combine a variant and options into a request. `options` win over those of a variant file."""
    check_variant(variant)
    given = checked(options)
    if "data" in given and not (variant in BUILT_IN and variant.startswith("mimic_")):
        raise SpsError("--data is for the mimic_ variants only")
    if variant in BUILT_IN:
        if own := [flag(key) for key in given if key in MODEL_OPTIONS]:
            raise SpsError(f"{own[0]} is for your own model, but {variant} is built in")
        return Request(variant, variant, given)

    name, stored = (CUSTOM, {}) if variant == CUSTOM else read_variant_file(variant_path(variant))
    merged = stored | given
    if absent := [key for key in REQUIRED if key not in merged]:
        if variant == CUSTOM:
            split = "; save the rows that it was trained on, and those held out, as two files"
            one_table = ("train" in absent) != ("test" in absent)
            raise SpsError(f"your own model also needs {', '.join(map(flag, absent))}{split * one_table}")
        raise SpsError(f"{variant}: missing key {', '.join(absent)}")
    # A built-in's name would get the model that variant's published values.
    return Request(CUSTOM, f"{CUSTOM}-{name}" if name in BUILT_IN else name, merged)


def _digests(key: str, path: Path) -> list[tuple[str, str]]:
    try:
        if key != "data":
            return [(path.suffix, _digest(path))]
        # The extract may lie beside the whole database, which is too big to hash.
        files = (file for file in sorted(path.iterdir()) if file.is_file() and _is_split(file.name.lower()))
        return [(file.name, _digest(file)) for file in files]
    except OSError as error:
        raise SpsError(f"{error.filename or path}: {error.strerror} ({flag(key)})") from None


def _is_split(name: str) -> bool:
    return "train" in name or "test" in name


def _digest(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise SpsError(f"{path} is not a regular file")
    return file_digest(path)
