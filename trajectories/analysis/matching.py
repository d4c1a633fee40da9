"""Pair the items of two sequences by similarity, in order, at a cost that is linear in their length."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")
Work = Generator[None, None, T]  # yields often, so that a screen can run it in slices
Match = tuple[int, int]

_MIN_SIMILARITY = 0.3
_CELLS = 500_000  # about how many pairs of items are weighed in one pass over the sequences
_NARROWEST_WINDOW = 16


class Signature(NamedTuple):
    key: bytes  # equal only for the same action
    words: int  # a set, as bits
    is_text_only: bool  # a reply without calls


def finish(work: Work[T]) -> T:
    """Run a piece of sliced work to its end, and return its result."""
    try:
        while True:
            next(work)
    except StopIteration as done:
        result: T = done.value
        return result


def matches(a: Sequence[Signature], b: Sequence[Signature]) -> Work[list[Match]]:
    """Return the best pairing, if that is affordable.

    Long sequences get a good one, anchored on actions that occur once in each.
    """
    same = 0
    while same < min(len(a), len(b)) and a[same].key == b[same].key:
        same += 1
    found = [(i, i) for i in range(same)]
    if (len(a) - same) * (len(b) - same) <= _CELLS:
        return found + (yield from _best_pairing(a, b, range(same, len(a)), range(same, len(b))))
    window = max(_NARROWEST_WINDOW, _CELLS // max(len(a), len(b)))
    i = j = same
    for anchor in [*_anchors(a, b, same), (len(a), len(b))]:
        found += yield from _by_windows(a, b, range(i, anchor[0]), range(j, anchor[1]), window)
        found.append(anchor)
        i, j = anchor[0] + 1, anchor[1] + 1
    return found[:-1]


def _pair_score(one: Signature, other: Signature) -> float:
    """Score a pair. The similarity is squared, so that one close pair outweighs several loose ones."""
    if one.key == other.key:
        return 1.5
    if one.is_text_only != other.is_text_only:
        return 0
    similarity = (one.words & other.words).bit_count() / ((one.words | other.words).bit_count() or 1)
    if one.is_text_only:
        similarity = max(similarity, _MIN_SIMILARITY)
    return similarity * similarity if similarity >= _MIN_SIMILARITY else 0


def _best_pairing(
    a: Sequence[Signature], b: Sequence[Signature], rows: range, columns: range
) -> Work[list[Match]]:
    """Align by Needleman-Wunsch with free gaps.

    The table is filled from the end, so the earliest of equal pairings wins.
    """
    others = b[columns.start : columns.stop]
    table = [[0.0] * (len(others) + 1)]
    for i in reversed(rows):
        below, row, best = table[-1], table[-1].copy(), 0.0
        for j in reversed(range(len(others))):
            row[j] = best = max(best, below[j], below[j + 1] + _pair_score(a[i], others[j]))
        table.append(row)
        yield
    table.reverse()
    found, i, j = [], 0, 0
    while i < len(rows) and j < len(others):
        score = _pair_score(a[rows[i]], others[j])
        if score and table[i][j] <= table[i + 1][j + 1] + score + 1e-9:
            found.append((rows[i], columns[j]))
            i, j = i + 1, j + 1
        elif table[i + 1][j] >= table[i][j + 1]:
            i += 1
        else:
            j += 1
    return found


def _by_windows(
    a: Sequence[Signature], b: Sequence[Signature], rows: range, columns: range, window: int
) -> Work[list[Match]]:
    """Align window by window.

    Only the first half of each is kept, since the rest was chosen without seeing what follows.
    """
    found: list[Match] = []
    while len(rows) * len(columns) > window * window:
        i, j = rows.start + window // 2, columns.start + window // 2
        kept = []
        for match in (yield from _best_pairing(a, b, rows[:window], columns[:window])):
            kept.append(match)
            if match[0] >= i or match[1] >= j:
                break
        if kept:
            i, j = kept[-1][0] + 1, kept[-1][1] + 1
        found += kept
        rows, columns = range(i, rows.stop), range(j, columns.stop)
    return found + (yield from _best_pairing(a, b, rows, columns))


def _anchors(a: Sequence[Signature], b: Sequence[Signature], start: int) -> list[Match]:
    """Return the longest chain, in order, of actions that occur once on each side, as in patience diff."""

    def unique(items: Sequence[Signature]) -> dict[bytes, int]:
        counts = Counter(item.key for item in items[start:])
        return {item.key: i for i, item in enumerate(items[start:], start) if counts[item.key] == 1}

    in_b = unique(b)
    ends: list[Match] = []
    previous: dict[Match, Match | None] = {}
    for match in ((i, in_b[key]) for key, i in unique(a).items() if key in in_b):
        place = bisect_left(ends, match[1], key=lambda end: end[1])
        previous[match] = ends[place - 1] if place else None
        ends[place : place + 1] = [match]
    chain, last = [], ends[-1] if ends else None
    while last is not None:
        chain.append(last)
        last = previous[last]
    return chain[::-1]
