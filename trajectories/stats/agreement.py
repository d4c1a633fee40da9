"""Measures agreement between raters on categories. A figure that is undefined is None."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

Unit = Sequence[Hashable]  # the answers that one item got, without the gaps


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def cohens_kappa(pairs: Sequence[Unit]) -> float | None:
    n = len(pairs)
    first, second = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    by_chance = sum(count * second[answer] for answer, count in first.items())
    return ratio(n * sum(a == b for a, b in pairs) - by_chance, n * n - by_chance)


def _unlike_pairs(answers: Unit) -> int:
    return len(answers) ** 2 - sum(count**2 for count in Counter(answers).values())


def krippendorffs_alpha(units: Iterable[Unit]) -> float | None:
    """Return Krippendorff's alpha for nominal data."""
    pairable = [unit for unit in units if len(unit) > 1]
    answers = [answer for unit in pairable for answer in unit]
    observed = sum(_unlike_pairs(unit) / (len(unit) - 1) for unit in pairable)
    expected = _unlike_pairs(answers)
    return ratio(expected - (len(answers) - 1) * observed, expected)


def raw_agreement(units: Iterable[Unit]) -> float | None:
    """Return the share of an item's pairs of raters that agree, averaged over items."""
    shares = [1 - _unlike_pairs(unit) / (len(unit) * (len(unit) - 1)) for unit in units if len(unit) > 1]
    return ratio(sum(shares), len(shares))
