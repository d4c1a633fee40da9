"""Words lists of columns and rows for messages."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from sps_reference.tables.spelling import list_positions

_NAMES_SHOWN = 8


def list_names(names: Iterable[str]) -> str:
    every = sorted(names) if isinstance(names, set) else list(names)
    more = f" and {len(every) - _NAMES_SHOWN:,} more" if len(every) > _NAMES_SHOWN else ""
    return ", ".join(repr(name[:60]) for name in every[:_NAMES_SHOWN]) + more


def rows_where(chosen: ArrayLike) -> str:
    """List the chosen rows, counted from 1 without titles, the header and blank rows."""
    return list_positions((np.flatnonzero(chosen) + 1).tolist(), "data row")
