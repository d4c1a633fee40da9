"""Reads tables as people save them. Replay uses `grid` and `spelling`, so this file imports nothing heavy."""

from pathlib import Path
from typing import TYPE_CHECKING

from sps_reference.errors import SpsError

if TYPE_CHECKING:
    import pandas as pd


def read_table(path: Path | str, must_have: str | None = None) -> "pd.DataFrame":
    """Read a table into columns of int64, float64, bool or text, with NaN for missing values.

    The index is a fresh one.
    `must_have` names a column that must exist. It also tells the header from the titles above it.
    """
    from sps_reference.tables.files import read_file

    try:
        return read_file(Path(path), must_have)
    except SpsError as error:
        raise SpsError(f"{Path(path).name}: {error}") from None
