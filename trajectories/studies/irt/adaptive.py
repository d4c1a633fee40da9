"""Runs short adaptive tests: chooses the next item, and estimates the full score from a few answers."""

import numpy as np
from numpy.typing import NDArray

from trajectories.studies.irt.matrix import Floats, Matrix
from trajectories.studies.irt.model import Calibration

Mask = NDArray[np.bool_]

_POINTS = 81
_PRIOR_WIDTH, _CURVE_WIDTH = 0.4, 0.3  # of the kernels, in the cohort's standard deviations
_CURVE_WEIGHT = 2  # how many models the fitted curve counts for, against those of like ability


class AdaptiveTester:
    """Chooses items for the models under test, and estimates their scores.

    In each method, `seen` has a row for each model and a column for each fitted item, NaN until it is
    answered.

    Real abilities are not normally distributed, and real items depart from the 2PL. So the prior is the
    cohort's own distribution, and each item's curve is moved towards what the cohort's models of that ability
    answered.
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
            surprises = np.nan_to_num(answers - calibration.probabilities(known))
            bend = near @ surprises / (near @ ~np.isnan(answers) + _CURVE_WEIGHT)
        else:
            grid = np.linspace(-4, 4, _POINTS)
            self._prior, bend = -(grid**2) / 2, np.zeros(1)
        self._probabilities = (calibration.probabilities(grid) + bend).clip(0.01, 0.99)
        self._log_one, self._log_zero = np.log(self._probabilities).T, np.log1p(-self._probabilities).T

    def _posterior(self, seen: Floats) -> Floats:
        logs = self._prior + (seen == 1) @ self._log_one + (seen == 0) @ self._log_zero
        weights = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -200))
        posterior: Floats = weights / weights.sum(axis=1, keepdims=True)
        return posterior

    def next_items(self, seen: Floats, open_items: Mask) -> NDArray[np.intp]:
        """Return each model's open item that should narrow its full score most. Arbitrary if none is open."""
        posterior, totals = self._posterior(seen), self._probabilities.sum(axis=1)
        probabilities = posterior @ self._probabilities
        covariances = (posterior * (totals - (posterior @ totals)[:, None])) @ self._probabilities
        gains = covariances**2 / (probabilities * (1 - probabilities))
        best: NDArray[np.intp] = np.where(open_items, gains, -1).argmax(axis=1)
        return best

    def filled_in(self, seen: Floats) -> Floats:
        """Return the answers, with each item that was not asked replaced by its probability."""
        return np.where(np.isnan(seen), self._posterior(seen) @ self._probabilities, seen)

    def full_scores(self, seen: Floats) -> Floats:
        """Estimate each model's score on the whole benchmark, including the items that never varied."""
        constant = self.calibration.constant
        total = self.filled_in(seen).sum(axis=1) + sum(constant.values())
        scores: Floats = total / (seen.shape[1] + len(constant))
        return scores

    def replay(self, answers: Floats, length: int) -> Floats:
        """Return the part of these known answers that a test of this length would have asked for."""
        rows, open_items = np.arange(len(answers)), ~np.isnan(answers)
        seen = np.full_like(answers, np.nan)
        for _ in range(min(length, answers.shape[1])):
            items = self.next_items(seen, open_items)
            seen[rows, items], open_items[rows, items] = answers[rows, items], False
        return seen
