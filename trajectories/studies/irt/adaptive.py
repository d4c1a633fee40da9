"""Short tests: which item to ask next, and what a few answers say of the full score."""

import numpy as np
from numpy.typing import NDArray

from trajectories.studies.irt.matrix import Floats, Matrix
from trajectories.studies.irt.model import Calibration

Mask = NDArray[np.bool_]

_POINTS = 81
_PRIOR_WIDTH, _CURVE_WIDTH = 0.4, 0.3  # of the kernels, in the cohort's standard deviations
_CURVE_WEIGHT = 2  # how many models the fitted curve counts for, against those of like ability


class Examiner:
    """`seen` has a row for each model under test and a column for each fitted item, NaN until it is answered.

    Real models are not normal in ability, and real items bend away from the 2PL. So the prior is the
    cohort's own spread, and each curve is moved towards what the cohort's models of that ability answered.
    """

    def __init__(self, calibration: Calibration, cohort: Matrix) -> None:
        self.calibration = calibration
        answers = cohort.answers_to(calibration.items)
        known = calibration.abilities(answers)[0]
        if len(known) > 1 and (spread := known.std()) > 0:
            grid = np.linspace(known.min() - 1, known.max() + 1, _POINTS)
            distances = ((grid[:, None] - known) / spread) ** 2 / 2
            self._prior = np.logaddexp.reduce(-distances / _PRIOR_WIDTH**2, axis=1)
            near = np.exp(-np.minimum(distances / _CURVE_WIDTH**2, 200))
            surprises = np.nan_to_num(answers - calibration.chances(known))
            bend = near @ surprises / (near @ ~np.isnan(answers) + _CURVE_WEIGHT)
        else:
            grid = np.linspace(-4, 4, _POINTS)
            self._prior, bend = -(grid**2) / 2, np.zeros(1)
        self._chances = (calibration.chances(grid) + bend).clip(0.01, 0.99)
        self._log_one, self._log_zero = np.log(self._chances).T, np.log1p(-self._chances).T

    def _belief(self, seen: Floats) -> Floats:
        logs = self._prior + (seen == 1) @ self._log_one + (seen == 0) @ self._log_zero
        weights = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
        belief: Floats = weights / weights.sum(axis=1, keepdims=True)
        return belief

    def next_items(self, seen: Floats, open_items: Mask) -> NDArray[np.intp]:
        """The open item whose answer is expected to narrow the full score most. Arbitrary if none is open."""
        belief, totals = self._belief(seen), self._chances.sum(axis=1)
        chances = belief @ self._chances
        covariances = (belief * (totals - (belief @ totals)[:, None])) @ self._chances
        gains = covariances**2 / (chances * (1 - chances))
        best: NDArray[np.intp] = np.where(open_items, gains, -1).argmax(axis=1)
        return best

    def filled_in(self, seen: Floats) -> Floats:
        """With each item that was not asked replaced by its chance."""
        return np.where(np.isnan(seen), self._belief(seen) @ self._chances, seen)

    def full_scores(self, seen: Floats) -> Floats:
        """On the whole benchmark, with the items that never varied."""
        constant = self.calibration.constant
        total = self.filled_in(seen).sum(axis=1) + sum(constant.values())
        scores: Floats = total / (seen.shape[1] + len(constant))
        return scores

    def replay(self, answers: Floats, length: int) -> Floats:
        """What a test of this length would have seen of these known answers."""
        rows, open_items = np.arange(len(answers)), ~np.isnan(answers)
        seen = np.full_like(answers, np.nan)
        for _ in range(min(length, answers.shape[1])):
            items = self.next_items(seen, open_items)
            seen[rows, items], open_items[rows, items] = answers[rows, items], False
        return seen
