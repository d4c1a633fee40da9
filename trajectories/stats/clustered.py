"""Rates and paired changes in which a request, not a run, is the unit: its repeats are not independent."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from trajectories.stats.proportions import Interval, wilson


def clustered_interval(groups: Sequence[Sequence[bool]]) -> Interval:
    """Wilson's, at Rao and Scott's effective size. With one run in each group, that is their number."""
    runs = sum(map(len, groups))
    rate = sum(map(sum, groups)) / runs
    size: float = len(groups)
    if size > 1 and 0 < rate < 1:
        variance = sum((sum(group) - rate * len(group)) ** 2 for group in groups) / runs**2
        size = min(runs, rate * (1 - rate) / variance) if variance else runs
    return wilson(rate * size if rate < 1 else size, size)


def mcnemar(up: int, down: int) -> float:
    """The exact two-sided p, from the pairs that disagree."""
    tail = sum(math.comb(up + down, k) for k in range(min(up, down) + 1))
    return min(1.0, 2 * tail / (1 << (up + down)))


def difference_interval(before: Sequence[float], after: Sequence[float]) -> Interval:
    """Of the mean after, less the mean before: Newcombe's (1998) method 10 for paired proportions."""
    return _square_and_add(before, after, lambda rate: rate)


def relative_interval(before: Sequence[float], after: Sequence[float]) -> Interval | None:
    """Of after / before − 1, by the same method on logarithms. None where before is 0."""
    if not any(before):
        return None
    if not any(after):
        return -1.0, wilson(0, len(after))[1] / wilson(sum(before), len(before))[0] - 1
    low, high = _square_and_add(before, after, math.log)
    return math.expm1(low), math.expm1(high)


def _square_and_add(
    before: Sequence[float], after: Sequence[float], scale: Callable[[float], float]
) -> Interval:
    def margins(rates: Sequence[float]) -> tuple[float, float, float]:
        low, high = map(scale, wilson(sum(rates), len(rates)))
        centre = scale(fmean(rates))
        return centre, centre - low, high - centre

    def joint(one: float, other: float) -> float:
        return math.sqrt(max(0.0, one**2 + other**2 - 2 * correlation * one * other))

    correlation = _correlation(before, after)
    (old, old_below, old_above), (new, new_below, new_above) = margins(before), margins(after)
    return new - old - joint(new_below, old_above), new - old + joint(new_above, old_below)


def _correlation(before: Sequence[float], after: Sequence[float]) -> float:
    old, new = fmean(before), fmean(after)
    spread = math.sqrt(old * (1 - old) * new * (1 - new))
    covariance = fmean(a * b for a, b in zip(before, after, strict=True)) - old * new
    if covariance > 0:  # Newcombe's correction, without which full agreement would leave no interval
        covariance = max(0.0, covariance - 1 / (2 * len(before)))
    return covariance / spread if spread else 0.0


def chi_squared(counts: Sequence[tuple[int, int]]) -> tuple[float, float, float] | None:
    """Pearson's, for two or three groups' (events, trials): the statistic, p and least expected count."""
    counts = [(events, trials) for events, trials in counts if trials]
    events, trials = sum(count[0] for count in counts), sum(count[1] for count in counts)
    if len(counts) < 2 or events in (0, trials):
        return None
    rate = events / trials
    statistic = sum((k - n * rate) ** 2 / n for k, n in counts) / (rate * (1 - rate))
    p = math.erfc(math.sqrt(statistic / 2)) if len(counts) == 2 else math.exp(-statistic / 2)
    return statistic, p, min(n for _, n in counts) * min(rate, 1 - rate)
