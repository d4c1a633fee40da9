"""Defines the two-parameter logistic model, P(1) = sigmoid(a θ + d).

Answers are arrays of models × items, with NaN for a missing answer.
"""

from dataclasses import dataclass

import numpy as np

from trajectories.studies.irt.matrix import Floats

_MAX_STEPS = 100
_TOLERANCE = 1e-7


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)


@dataclass(frozen=True)
class Calibration:
    """The fitted parameters of the items whose answers varied."""

    items: list[str]
    a: Floats
    d: Floats
    constant: dict[str, float]  # the others, with the one answer that each got

    def logits(self, abilities: Floats) -> Floats:
        return abilities[:, None] * self.a + self.d

    def probabilities(self, abilities: Floats) -> Floats:
        return sigmoid(self.logits(abilities))

    def information(self, abilities: Floats) -> Floats:
        probabilities = self.probabilities(abilities)
        return self.a**2 * probabilities * (1 - probabilities)

    def abilities(self, answers: Floats) -> tuple[Floats, Floats]:
        """Return the posterior modes under N(0, 1), and their standard errors."""
        # Only the answered items, packed to the left, since a short test has few of them.
        answered = ~np.isnan(answers)
        order = np.argsort(~answered, axis=1, kind="stable")[:, : answered.sum(axis=1).max(initial=0)]
        return _modes(self.a[order], self.d[order], np.take_along_axis(answers, order, axis=1))


def _modes(a: Floats, d: Floats, answers: Floats) -> tuple[Floats, Floats]:
    """Find the modes by Newton's method, inside a bracket, since steep items can make it overshoot."""
    a, answers = np.where(np.isnan(answers), 0, a), np.nan_to_num(answers)
    high = np.abs(a).sum(axis=1) + 1
    low, abilities = -high, np.zeros(len(answers))
    precision, last_step = np.ones(len(answers)), 4 * high
    for _ in range(_MAX_STEPS):
        probabilities = sigmoid(abilities[:, None] * a + d)
        slope = (a * (answers - probabilities)).sum(axis=1) - abilities
        precision = 1 + (a**2 * probabilities * (1 - probabilities)).sum(axis=1)
        step = slope / precision
        done = np.abs(step) < _TOLERANCE
        if done.all():
            break
        low, high = np.where(slope > 0, abilities, low), np.where(slope > 0, high, abilities)
        sound = done | ((low < abilities + step) & (abilities + step < high) & (np.abs(step) < last_step))
        step = np.where(sound, step, (low + high) / 2 - abilities)
        abilities, last_step = abilities + step, np.abs(step)
    return abilities, precision**-0.5
