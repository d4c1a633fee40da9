"""Correlations across models."""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from msgspec import Struct

from trajectories.stats.proportions import Z_95, Interval


class Correlation(Struct):
    """Unknown with fewer than three points, or if either side never varies."""

    n: int
    r: float | None = None
    r_squared: float | None = None
    p: float | None = None
    interval: Interval | None = None  # of r, by Fisher's z


def pearson(xs: Sequence[float], ys: Sequence[float]) -> Correlation:
    n = len(xs)
    if n < 3 or any(max(values) - min(values) < 1e-12 for values in (xs, ys)):
        return Correlation(n)
    r = max(-1.0, min(1.0, statistics.correlation(xs, ys)))
    interval = fisher_interval(r, n) if n > 3 and abs(r) < 1 - 1e-12 else None
    return Correlation(n, r, r * r, _two_sided_p(r, n - 2), interval)


def fisher_interval(r: float, n: int) -> Interval:
    centre, half = math.atanh(r), Z_95 / math.sqrt(n - 3)
    return math.tanh(centre - half), math.tanh(centre + half)


def spearman(xs: Sequence[float], ys: Sequence[float]) -> Correlation:
    return pearson(ranks(xs), ranks(ys))


def ranks(values: Sequence[float]) -> list[float]:
    rounded = [round(value, 12) for value in values]  # equal rates may come from different sums
    ordered = sorted(rounded)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value) + 1) / 2 for value in rounded]


def _two_sided_p(r: float, df: int) -> float:
    """Student's t, whose distribution is a finite sum at whole degrees of freedom."""
    sine, cosine = abs(r), math.sqrt(1 - r * r)
    odd = df % 2
    term, total = cosine if odd else 1.0, 0.0
    for k in range(odd, df - 1, 2):
        total += term
        term *= cosine**2 * (k + 1) / (k + 2)
    inside = 2 / math.pi * (math.asin(sine) + sine * total) if odd else sine * total
    return max(0.0, 1 - inside)
