"""Computes correlations across models, with their intervals and p-values."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from trajectories.stats.proportions import Z_95, Interval

_FEWEST_POINTS = 3


class Correlation(Struct):
    """A correlation. Its figures are None with fewer than three points, or if either side never varies."""

    n: int
    r: float | None = None
    r_squared: float | None = None
    p: float | None = None
    interval: Interval | None = None  # of r, by Fisher's z


def pearson(xs: Sequence[float], ys: Sequence[float]) -> Correlation:
    n = len(xs)
    if n < _FEWEST_POINTS or any(max(values) - min(values) < 1e-12 for values in (xs, ys)):
        return Correlation(n)
    r = max(-1.0, min(1.0, statistics.correlation(xs, ys)))
    interval = fisher_interval(r, n) if n > 3 and abs(r) < 1 - 1e-12 else None
    return Correlation(n, r, r * r, _two_sided_p(r, n - 2), interval)


def fisher_interval(r: float, n: int) -> Interval:
    centre, half = math.atanh(r), Z_95 / math.sqrt(n - 3)
    return math.tanh(centre - half), math.tanh(centre + half)


def spearman(xs: Sequence[float], ys: Sequence[float]) -> Correlation:
    if len(xs) < _FEWEST_POINTS:
        return Correlation(len(xs))
    return pearson(*ranks([xs, ys]).tolist())


def ranks(rows: Any) -> Any:
    """Return a numpy array of the ranks within each row. Tied values share their mean rank."""
    import numpy as np
    from scipy.stats import rankdata  # slow to import

    # Rounded, since equal rates may come from different sums.
    return rankdata(np.round(rows, 12), axis=-1)


def _two_sided_p(r: float, df: int) -> float:
    from scipy.stats import t  # slow to import

    return 0.0 if abs(r) == 1 else float(2 * t.sf(abs(r) * math.sqrt(df / (1 - r * r)), df))
