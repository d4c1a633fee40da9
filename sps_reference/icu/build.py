"""Writes the tables and the trained model of an ICU variant."""

import pickle
from collections.abc import Callable
from pathlib import Path

from sps_reference.datasets import write_table
from sps_reference.errors import SpsError
from sps_reference.icu import HOW_TO_GET_ACCESS, LABEL, SYNTHETIC_VARIANTS, TRAIN_ROWS
from sps_reference.icu.cohort import cohort
from sps_reference.icu.extract import read_extract
from sps_reference.request import MODEL_FILES
from sps_reference.settings import Settings
from sps_reference.stages import Stage
from sps_reference.targets import ICU_TRAINERS

SETTINGS = Settings(epsilon=0.05, pool_cap=5000, surrogate="balanced")


def write_variant(
    variant: str,
    data_folder: Path | None,
    out_folder: Path,
    progress: Callable[[str], None],
    train_rows: int = TRAIN_ROWS,
) -> tuple[Path, Path, Path, str, Settings]:
    """Write a variant, and return its training, test and model files, label and settings.

    `train_rows` is the size of a generated cohort.
    """
    source, _, kind = variant.partition("_")
    if variant in SYNTHETIC_VARIANTS:
        progress(Stage("Generating the cohort", 1, 3))
        train, test = cohort(train_rows)
    elif data_folder is None:
        raise SpsError(HOW_TO_GET_ACCESS)
    else:
        progress(Stage("Reading the extract", 1, 3))
        train, test = read_extract(Path(data_folder), progress)

    train_file, test_file, model_file = (
        out_folder / f"{source}_{name}" for name in ("train.csv", "test.csv", MODEL_FILES[kind])
    )
    progress(Stage("Writing the tables", 2, 3))
    write_table(train, train_file, LABEL)
    write_table(test, test_file, LABEL)
    progress(Stage(f"Training the {variant} model", 3, 3))
    model_file.write_bytes(pickle.dumps(ICU_TRAINERS[kind](train)))
    return train_file, test_file, model_file, LABEL, SETTINGS
