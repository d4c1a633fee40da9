"""Measures how close a short test comes to the full score, on models that the calibration has not seen."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from trajectories.stats.correlation import ranks
from trajectories.studies.irt.adaptive import AdaptiveTester
from trajectories.studies.irt.fit import fit
from trajectories.studies.irt.matrix import MIN_RELIABLE_MODELS, Floats, Matrix

SPLITS = 20
MIN_MODELS = 12  # three to hold out
_DRAWS = 25  # of random items, in each split


class Accuracy(Struct, kw_only=True):
    """A method's means over the splits, each with the range of their middle 95%. Errors are in points."""

    spearman: float | None
    spearman_interval: tuple[float, float] | None
    mean_abs_error: float
    mean_abs_error_interval: tuple[float, float]
    rmse: float


class ShortTest(Accuracy, kw_only=True):
    length: int
    held_out: int  # models in each split
    splits: int
    too_few: bool
    random: Accuracy  # as many random items, scored in the same way
    random_mean: Accuracy  # their plain mean


def short_tests(
    matrix: Matrix, lengths: Sequence[int], splits: Iterable[int], *, priors: bool = True, seed: int = 0
) -> list[ShortTest]:
    """Validate a test of each length. `splits` is only iterated over, so the caller can show progress."""
    rng, size = np.random.default_rng(seed), len(matrix.models) // 4
    found: dict[int, list[list[Floats]]] = defaultdict(list)
    for _ in splits:
        order = rng.permutation(len(matrix.models))
        cohort, held_out = matrix.of_models(order[size:]), matrix.of_models(order[:size])
        if (calibration := fit(cohort, priors=priors).calibration).items:
            examiner = AdaptiveTester(calibration, cohort)
            for length in lengths:
                found[length].append(_trial(examiner, held_out, length, rng))
    tests = []
    for length, trials in found.items():
        adaptive, random, plain = (_accuracy(np.array(rows)) for rows in zip(*trials, strict=True))
        tests.append(
            ShortTest(
                **{name: getattr(adaptive, name) for name in Accuracy.__struct_fields__},
                length=length,
                held_out=size,
                splits=len(trials),
                too_few=len(matrix.models) < MIN_RELIABLE_MODELS,
                random=random,
                random_mean=plain,
            )
        )
    return tests


def _trial(examiner: AdaptiveTester, held_out: Matrix, length: int, rng: np.random.Generator) -> list[Floats]:
    """Return the errors of the adaptive, random and plain-mean tests on one split.

    A model is asked only items that it has answered, and its full score covers the same items.
    """
    calibration = examiner.calibration
    others = [item for item in held_out.items if item in calibration.constant]
    answers, fitted = held_out.answers_to([*calibration.items, *others]), len(calibration.items)
    answered, truth = ~np.isnan(answers), held_out.scores
    usual = np.tile([calibration.constant[item] for item in others], (len(answers), 1))

    def mean(values: Floats, among: np.ndarray) -> Floats:
        means: Floats = np.where(among, values, 0).sum(axis=1) / np.maximum(1, among.sum(axis=1))
        return means

    def through_model(seen: Floats) -> Floats:
        return mean(np.column_stack([examiner.filled_in(seen), usual]), answered)

    random, plain = [], []
    for _ in range(_DRAWS):
        order = rng.permutation(answers.shape[1])
        asked = np.zeros_like(answered)
        asked[:, order] = answered[:, order] & (answered[:, order].cumsum(axis=1) <= length)
        random.append(through_model(np.where(asked, answers, np.nan)[:, :fitted]))
        plain.append(mean(answers, asked))
    adaptive = through_model(examiner.replay(answers[:, :fitted], length))
    return [_mean_errors(np.array(draws), truth) for draws in ([adaptive], random, plain)]


def _mean_errors(estimates: Floats, truth: Floats) -> Floats:
    """Return Spearman's rho, the mean absolute error and the RMSE, averaged over the rows of estimates."""
    errors = 100 * (estimates - truth)
    per_row = [spearman(estimates, truth), np.abs(errors).mean(axis=1), np.sqrt((errors**2).mean(axis=1))]
    means: Floats = np.mean(per_row, axis=1)
    return means


def spearman(estimates: Floats, truth: Floats) -> Floats:
    """Return each row's rank correlation with the truth.

    It is NaN if the true values are all equal, and otherwise 0 if the row's are.
    """
    ranked = ranks(np.vstack([truth, estimates])) - (len(truth) + 1) / 2
    true, found = ranked[0], ranked[1:]
    if not true.any():
        return np.full(len(found), np.nan)
    spread = np.sqrt((found**2).sum(axis=1) * (true**2).sum())
    correlations: Floats = found @ true / np.where(spread, spread, 1)
    return correlations


def _accuracy(rows: Floats) -> Accuracy:
    def middle(values: Floats) -> tuple[float, float]:
        low, high = np.percentile(values, [2.5, 97.5])
        return float(low), float(high)

    correlations = rows[~np.isnan(rows[:, 0]), 0]
    return Accuracy(
        spearman=float(correlations.mean()) if len(correlations) else None,
        spearman_interval=middle(correlations) if len(correlations) else None,
        mean_abs_error=float(rows[:, 1].mean()),
        mean_abs_error_interval=middle(rows[:, 1]),
        rmse=float(rows[:, 2].mean()),
    )
