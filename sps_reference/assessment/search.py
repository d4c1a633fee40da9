"""Attacking the model itself, for many rows at once, by its predictions alone.

A round tries each column's moves alone, and then the best of them together. The first round is exact for a
model whose log-odds are linear. Later ones, and restarts from random corners, are for trees and black boxes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sps_reference.assessment.budgets import Budgets
from sps_reference.datasets import Floats

Risks = Callable[[Floats], Floats]
Rows = NDArray[np.intp]

_CELLS_A_CALL = 4_000_000
_ROUNDS = 3
_RESTARTS = 2
_CORNERS = 24
_COLUMNS_A_ROUND = 32  # after the first, which tries them all
_LINEAR_WITHIN = 1e-3  # in log-odds; a model may compute in single precision


@dataclass
class Attack:
    changes: Floats  # the best that was found for each row
    flipped: NDArray[np.bool_]
    by_one_column: NDArray[np.bool_]
    exact: bool


class Search:
    """Moves each row toward the other side of `cut`: an alarm is a risk above it."""

    def __init__(self, risks: Risks, rows: Floats, budgets: Budgets, cut: float, seed: int) -> None:
        self._risks, self._rows, self._budgets, self._cut = risks, rows, budgets, cut
        self._random = np.random.default_rng(seed)
        self._down, self._up = budgets.bounds(rows)
        self._columns = np.flatnonzero(budgets.reach > 0)
        self._start = risks(rows)
        self._alarm = self._start > cut
        self._sign = np.where(self._alarm, 1.0, -1.0)
        self._every = np.arange(len(rows))

    def attack(self) -> Attack:
        changes, scores = np.zeros_like(self._rows), self._sign * self._start
        singles = self._round(self._every, changes, scores, self._columns, (1.0,))
        by_one_column = self._flips(self._every, singles.min(axis=(1, 2)))
        exact = self._is_linear(singles, scores)
        for restart in range(0 if exact else 1 + _RESTARTS):
            if not len(active := np.flatnonzero(~self._flips(self._every, scores))):
                break
            tried, tried_scores = self._best_corner(active) if restart else (changes.copy(), scores.copy())
            self._descend(active, tried, tried_scores)
            better = active[tried_scores[active] < scores[active]]
            changes[better], scores[better] = tried[better], tried_scores[better]
        return Attack(changes, self._flips(self._every, scores), by_one_column, exact)

    def share_flipped_by_noise(self, draws: int) -> float:
        """Return the mean share that flips when each column moves its whole budget, up or down at random."""
        scores = self._scores(self._every, draws, lambda rows: self._corners(rows, draws))
        return float(np.mean([self._flips(self._every, draw) for draw in scores.T]))

    def smallest(self, attack: Attack) -> Floats:
        """Return the flipped rows' changes without the columns that they can do without."""
        rows, columns = np.flatnonzero(attack.flipped), self._columns
        changes = attack.changes.copy()
        undo = np.zeros((len(self._rows), len(columns), 1))
        without = self._scores(
            rows, len(columns), lambda part: _each_alone(changes[part], columns, undo[part])
        )
        ranks = np.zeros((len(self._rows), changes.shape[1]), dtype=np.intp)
        ranks[np.ix_(rows, columns)] = np.argsort(np.argsort(-without, axis=1, kind="stable"), axis=1)
        counts = _counts(len(columns), 12)

        def kept(part: Rows) -> Floats:
            return np.where(ranks[part, None, :] < counts[:, None], changes[part, None, :], 0.0)

        flips = np.column_stack([self._flips(rows, each) for each in self._scores(rows, len(counts), kept).T])
        fewest = np.where(flips.any(axis=1), counts[flips.argmax(axis=1)], len(columns))
        return np.where(ranks[rows] < fewest[:, None], changes[rows], 0.0)

    def _flips(self, rows: Rows, scores: Floats) -> NDArray[np.bool_]:
        flipped: NDArray[np.bool_] = (self._sign[rows] * scores > self._cut) != self._alarm[rows]
        return flipped

    def _scores(self, rows: Rows, count: int, changes_of: Callable[[Rows], Floats]) -> Floats:
        """Score `count` changes of each row, some rows at a time. A lower score is nearer to a flip."""
        width, scores = self._rows.shape[1], np.empty((len(rows), count))
        size = max(1, _CELLS_A_CALL // (count * width))
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            changes = changes_of(part)
            # A gap, a bound or a coarse grid makes many of them no change at all.
            moves = changes.any(axis=2)
            risks = np.repeat(self._start[part, None], count, axis=1)
            if moves.any():
                risks[moves] = self._risks((self._rows[part, None, :] + changes)[moves])
            scores[start : start + size] = self._sign[part, None] * risks
        return scores

    def _descend(self, active: Rows, changes: Floats, scores: Floats) -> None:
        for _ in range(_ROUNDS):
            if not len(active := active[~self._flips(active, scores[active])]):
                return
            before = scores[active]
            columns = np.sort(self._random.permutation(self._columns)[:_COLUMNS_A_ROUND])
            self._round(active, changes, scores, columns, (1.0, self._random.uniform(0.2, 0.8)), rest=True)
            active = active[scores[active] < before]

    def _round(
        self,
        rows: Rows,
        changes: Floats,
        scores: Floats,
        columns: Rows,
        shares: tuple[float, ...],
        *,
        rest: bool = False,
    ) -> Floats:
        """Improve `changes` and `scores` in place. Return the score of each move alone, by row and column."""
        sizes = [self._budgets.on_grid(share * bound) for share in shares for bound in (self._down, self._up)]
        moves = np.stack([size[:, columns] for size in sizes + [0 * self._up] * rest], axis=2)
        count = moves.shape[1] * moves.shape[2]
        singles = self._scores(rows, count, lambda part: _each_alone(changes[part], columns, moves[part]))
        singles = singles.reshape(len(rows), len(columns), -1)
        gains = scores[rows, None] - singles.min(axis=2)
        best, ranks = changes.copy(), np.zeros(changes.shape, dtype=np.intp)
        chosen = np.take_along_axis(moves[rows], singles.argmin(axis=2)[:, :, None], axis=2)[:, :, 0]
        best[np.ix_(rows, columns)] = np.where(gains > 0, chosen, changes[np.ix_(rows, columns)])
        ranks[np.ix_(rows, columns)] = np.argsort(np.argsort(-gains, axis=1, kind="stable"), axis=1)
        counts = _counts(len(columns), 4)

        def together(part: Rows) -> Floats:
            return np.where(
                ranks[part, None, :] < counts[:, None], best[part, None, :], changes[part, None, :]
            )

        joint = self._scores(rows, len(counts), together)
        taken = ranks[rows] < counts[joint.argmin(axis=1), None]
        changes[rows], scores[rows] = np.where(taken, best[rows], changes[rows]), joint.min(axis=1)
        return singles

    def _is_linear(self, singles: Floats, scores: Floats) -> bool:
        """Check that every move changed the log-odds by one slope a column, alone and together."""
        before = _log_odds(self._start)
        usable = np.abs(before) < 8  # beyond that, a risk has too few digits left
        effects = (_log_odds(np.abs(singles)) - before[:, None, None])[usable]
        moves = np.stack([self._down, self._up], axis=2)[usable][:, self._columns]
        slopes = (effects * moves).sum(axis=(0, 2)) / np.maximum((moves**2).sum(axis=(0, 2)), 1e-300)
        expected = moves * slopes[:, None]
        sign = self._sign[usable]
        best = sign * np.minimum((sign[:, None, None] * expected).min(axis=2), 0).sum(axis=1)
        errors = (effects - expected, (_log_odds(np.abs(scores)) - before)[usable] - best)
        return bool(slopes.any() and all((np.abs(error) < _LINEAR_WITHIN).all() for error in errors))

    def _corners(self, rows: Rows, count: int) -> Floats:
        rises = self._random.random((len(rows), count, self._rows.shape[1])) < 0.5
        return np.where(rises, self._up[rows, None, :], self._down[rows, None, :])

    def _best_corner(self, rows: Rows) -> tuple[Floats, Floats]:
        changes, scores = np.zeros_like(self._rows), np.full(len(self._rows), np.inf)
        corners = self._corners(rows, _CORNERS)
        found = self._scores(rows, _CORNERS, lambda part: corners[np.searchsorted(rows, part)])
        changes[rows], scores[rows] = corners[np.arange(len(rows)), found.argmin(axis=1)], found.min(axis=1)
        return changes, scores


def _each_alone(changes: Floats, columns: Rows, moves: Floats) -> Floats:
    """Return, for each row, its changes with one column's replaced by one of its moves."""
    rows, _, kinds = moves.shape
    tried = np.repeat(changes[:, None, :], len(columns) * kinds, axis=1)
    tried[:, np.arange(len(columns) * kinds), np.repeat(columns, kinds)] = moves.reshape(rows, -1)
    return tried


def _counts(columns: int, each_up_to: int) -> Rows:
    """Return how many columns to try together: each small number, then doubling, then all."""
    counts = {*range(1, each_up_to + 1), *(each_up_to * 2**power for power in range(1, 12)), columns}
    return np.array(sorted(count for count in counts if count <= columns))


def _log_odds(risks: Floats) -> Floats:
    clipped = np.clip(risks, 1e-15, 1 - 1e-15)
    return np.log(clipped) - np.log1p(-clipped)
