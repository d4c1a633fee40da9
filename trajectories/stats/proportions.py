"""Computes intervals and tests for counts of successes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from msgspec import Struct

Interval = tuple[float, float]

Z_95 = 1.959963984540054
_MAX_EXACT_RANGE = 100
_MANTEL_FLEISS = 5


def wilson(successes: float, trials: float) -> Interval:
    centre = successes + Z_95**2 / 2
    half = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    low, high = ((centre + sign * half) / (trials + Z_95**2) for sign in (-1, 1))
    return low if successes else 0.0, high if successes < trials else 1.0


class Rate(Struct):
    """How often something happened in `n` trials. Without trials, the rate and interval are None."""

    count: int
    n: int
    rate: float | None
    interval: Interval | None  # Wilson's, at 95%

    @classmethod
    def of(cls, count: int, n: int, *, effective_n: float | None = None, **fields: Any) -> Self:
        """Compute a rate. `fields` are those that a subclass adds.

        Give `effective_n` if the trials are not independent, to widen the interval accordingly.
        """
        if not n:
            return cls(count, n, None, None, **fields)
        rate = count / n
        interval = wilson(count, n) if effective_n is None else wilson(rate * effective_n, effective_n)
        return cls(count, n, rate, interval, **fields)


def difference_interval(a: float, of_a: Interval, b: float, of_b: Interval) -> Interval:
    """Return Newcombe's interval for a - b, from the Wilson intervals of two independent rates."""
    return a - b - math.hypot(a - of_a[0], of_b[1] - b), a - b + math.hypot(of_a[1] - a, b - of_b[0])


def pass_all(successes: int, trials: int, k: int) -> float:
    """Return the probability that k of the trials, drawn without replacement, all succeed."""
    return math.comb(successes, k) / math.comb(trials, k)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


class Stratum(NamedTuple):
    """Two groups' successes and trials on one variant."""

    a: int
    a_trials: int
    b: int
    b_trials: int

    @property
    def trials(self) -> int:
        return self.a_trials + self.b_trials

    @property
    def possible(self) -> range:
        """Return the values that `a` could take with the same margins."""
        return range(max(0, self.a + self.b - self.b_trials), min(self.a_trials, self.a + self.b) + 1)

    @property
    def expected(self) -> float:
        return self.a_trials * (self.a + self.b) / self.trials

    @property
    def variance(self) -> float:
        return self.expected * self.b_trials * (1 - (self.a + self.b) / self.trials) / (self.trials - 1)

    def probability(self, a: int) -> float:
        both = self.a + self.b
        ways = _log_comb(self.a_trials, a) + _log_comb(self.b_trials, both - a)
        return math.exp(ways - _log_comb(self.trials, both))


def _log_comb(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def rate_difference(strata: Sequence[Stratum]) -> float:
    """Return the first group's rate minus the second's, with Mantel-Haenszel weights."""
    gaps = sum((s.a * s.b_trials - s.b * s.a_trials) / s.trials for s in strata)
    return gaps / sum(s.a_trials * s.b_trials / s.trials for s in strata)


def stratified_test(strata: Sequence[Stratum]) -> tuple[str, float]:
    """Return the test's name and two-sided p. It is exact if that is cheap or chi-squared is unsound."""
    informative = [stratum for stratum in strata if len(stratum.possible) > 1]
    lowest, highest = (sum(stratum.possible[end] for stratum in informative) for end in (0, -1))
    expected = sum(stratum.expected for stratum in informative)
    if highest - lowest <= _MAX_EXACT_RANGE or min(expected - lowest, highest - expected) < _MANTEL_FLEISS:
        return "exact", exact_p(informative)
    return "CMH", cmh_p(informative)


def cmh_p(strata: Sequence[Stratum]) -> float:
    """Return the p of the Cochran-Mantel-Haenszel test, with the continuity correction."""
    gap = max(0.0, abs(sum(stratum.a - stratum.expected for stratum in strata)) - 0.5)
    return math.erfc(gap / math.sqrt(2 * sum(stratum.variance for stratum in strata)))


def exact_p(strata: Sequence[Stratum]) -> float:
    """Sum the probability of each total that is no likelier than the observed one.

    For one stratum, this is Fisher's exact test.
    """
    totals = {0: 1.0}
    for stratum in strata:
        probabilities = [
            (a, probability) for a in stratum.possible if (probability := stratum.probability(a))
        ]
        following: dict[int, float] = defaultdict(float)
        for total, so_far in totals.items():
            for a, probability in probabilities:
                following[total + a] += so_far * probability
        totals = {total: probability for total, probability in following.items() if probability}
    seen = totals.get(sum(stratum.a for stratum in strata), 0.0) * (1 + 1e-7)
    return min(1.0, sum(probability for probability in totals.values() if probability <= seen))
