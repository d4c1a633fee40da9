"""Measures how often the checks catch honest runs whose answers were forced down, or up."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct

from trajectories.studies.irt.matrix import Floats, Matrix
from trajectories.studies.irt.misfit_checks import (
    Cuts,
    FlagRates,
    Fold,
    check,
    flag_rates,
)

UNIFORM_SHIFT, MIN_CHANGED = 1.69, 10
_MAX_SIMULATED = 30  # models of each fold

Pattern = Literal["random", "targeted", "uniform"]


class Detection(Struct):
    forced_to: int
    pattern: Pattern
    caught: FlagRates


def _forced(
    fold: Fold, answers: Floats, pattern: Pattern, forced_to: int, random: np.random.Generator
) -> Floats:
    fitted, calibration = answers[:, fold.columns], fold.calibration
    draws, sign = random.random(fitted.shape), 1 if forced_to else -1
    if pattern == "random":
        chosen = draws.argsort(axis=1) < round(0.25 * fitted.shape[1])
    elif pattern == "targeted":  # the items on which the forced answer is least expected
        chosen = (sign * calibration.d).argsort().argsort() < round(0.2 * fitted.shape[1])
    else:  # just so many of the other answers that the rest are as likely as at the moved ability
        abilities = calibration.abilities(fitted)[0]
        before, after = (
            np.logaddexp(0, sign * calibration.logits(abilities + sign * by)) for by in (0, UNIFORM_SHIFT)
        )
        chosen = draws > np.exp(np.minimum(before - after, 0))
    altered = answers.copy()
    altered[:, fold.columns] = np.where(chosen & ~np.isnan(fitted), forced_to, fitted)
    return altered


def simulate_detection(
    cohort: Matrix, folds: list[Fold], reruns: Floats | None, cuts: Cuts, random: np.random.Generator
) -> Iterator[Detection]:
    patterns: tuple[Pattern, ...] = ("random", "targeted", "uniform")
    for forced_to in (0, 1):
        for pattern in patterns:
            runs = []
            for fold in folds:
                rows = fold.rows[:_MAX_SIMULATED]
                honest = (cohort.answers if reruns is None else reruns)[rows]
                altered = _forced(fold, honest, pattern, forced_to, random)
                scores = fold.scores(altered, cohort.answers[rows])
                counted = np.flatnonzero(np.nansum(np.abs(altered - honest), axis=1) >= MIN_CHANGED)
                runs += [check("", scores, int(row), cuts) for row in counted]
            yield Detection(forced_to, pattern, flag_rates(runs))
