"""Writes a pickle that loads without joblib's format, skops, pyarrow or this package."""

import pickle
from pathlib import Path
from typing import Any

import pandas as pd

from sps_reference.errors import SpsError


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # pandas keeps text, column names too, in pyarrow where that is installed. By name, it adapts.
        if isinstance(value, pd.StringDtype):
            return pd.api.types.pandas_dtype, (str(value),)
        if isinstance(value, pd.arrays.ArrowStringArray):
            return pd.array, (list(value), value.dtype)
        return NotImplemented


def write_model(model: Any, path: Path) -> None:
    with path.open("wb") as file:
        try:
            _Pickler(file).dump(model)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise SpsError(f"the model cannot be saved as a plain pickle: {error}") from None
