"""Fits the items by marginal maximum likelihood, with abilities from N(0, 1)."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from trajectories.studies.irt.matrix import Floats, Matrix
from trajectories.studies.irt.model import Calibration

LOG_A_SD, D_SD = 0.5, 2.0  # of the priors, which are centred on 0
_GRID = np.linspace(-6, 6, 121)
_LOG_WEIGHTS = -(_GRID**2) / 2 - np.log(np.exp(-(_GRID**2) / 2).sum())
_MAX_SLOPE = 20.0  # without priors, an item that splits the models cleanly has no finite a


class Fit(NamedTuple):
    calibration: Calibration
    log_likelihood: float
    converged: bool


def fit(matrix: Matrix, *, priors: bool = True) -> Fit:
    ones, zeros = (matrix.answers == 1).sum(axis=0), (matrix.answers == 0).sum(axis=0)
    varies = (ones > 0) & (zeros > 0)
    items = [item for item, kept in zip(matrix.items, varies, strict=True) if kept]
    constant = {matrix.items[j]: float(ones[j] > 0) for j in np.flatnonzero(~varies & (ones + zeros > 0))}
    if not items:
        return Fit(Calibration([], np.zeros(0), np.zeros(0), constant), 0.0, True)
    likelihood = _Likelihood(matrix.answers[:, varies])
    ones, zeros = ones[varies], zeros[varies]
    # L-BFGS needs far fewer steps when each parameter is in units of about its standard error.
    units = np.tile((1 + ones * zeros / (ones + zeros)) ** -0.5, 2)

    def unpack(point: Floats) -> tuple[Floats, Floats, Floats]:
        slope, d = np.split(point * units, 2)
        return slope, np.exp(slope) if priors else slope, d

    def loss(point: Floats) -> tuple[float, Floats]:
        slope, a, d = unpack(point)
        value, by_slope, by_d = likelihood.at(a, d)
        if priors:
            value -= float((slope**2).sum() / LOG_A_SD**2 + (d**2).sum() / D_SD**2) / 2
            by_slope, by_d = by_slope * a - slope / LOG_A_SD**2, by_d - d / D_SD**2
        return -value, -np.concatenate([by_slope, by_d]) * units

    start = np.concatenate([np.full(len(items), 0.0 if priors else 1.0), np.log(ones / zeros)]) / units
    steepest = _MAX_SLOPE / units[: len(items)]
    bounds = None if priors else [*zip(-steepest, steepest, strict=True), *[(None, None)] * len(items)]
    options = {"maxiter": 1000, "ftol": 1e-10, "gtol": 1e-4}
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    _, a, d = unpack(found.x)
    if a.sum() < 0:  # the mirror image fits as well
        a = -a
    converged = bool(found.success and np.abs(a).max() < 0.999 * _MAX_SLOPE)
    return Fit(Calibration(items, a, d, constant), likelihood.at(a, d)[0], converged)


class _Likelihood:
    def __init__(self, answers: Floats) -> None:
        self._ones = (answers == 1).astype(float)
        answered = ~np.isnan(answers)
        self._answered = None if answered.all() else answered.astype(float)

    def at(self, a: Floats, d: Floats) -> tuple[float, Floats, Floats]:
        """Return the log-likelihood, and its gradients with respect to a and d."""
        logits = _GRID[:, None] * a + d
        odds = np.exp(np.minimum(logits, 300))  # one exponential serves for the value and the gradients
        norms = np.maximum(logits, np.log(1 + odds))
        lost = norms.sum(axis=1) if self._answered is None else self._answered @ norms.T
        joint = (self._ones @ a)[:, None] * _GRID + (self._ones @ d)[:, None] - lost + _LOG_WEIGHTS
        peak = joint.max(axis=1, keepdims=True)
        # The floor keeps subnormal numbers, which are slow, out of the products.
        posterior = np.exp(np.maximum(joint - peak, -200))
        total = posterior.sum(axis=1, keepdims=True)
        posterior /= total
        trials = posterior.sum(axis=0)[:, None] if self._answered is None else posterior.T @ self._answered
        expected = trials * (odds / (1 + odds))
        by_a = (posterior @ _GRID) @ self._ones - _GRID @ expected
        return float((peak + np.log(total)).sum()), by_a, self._ones.sum(axis=0) - expected.sum(axis=0)
