"""Checks one run's person fit and shift in ability, and sets the cut-offs at which they flag it."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from trajectories.stats.proportions import Rate
from trajectories.studies.irt.adaptive import AdaptiveTester, Mask
from trajectories.studies.irt.fit import fit
from trajectories.studies.irt.matrix import Floats, Matrix, finite_or_none
from trajectories.studies.irt.model import Calibration

TEST_LENGTH, MIN_ANSWERS = 40, 20


def rate_of(hits: Mask) -> Rate:
    return Rate.of(int(hits.sum()), len(hits))


class FlagRates(Struct):
    lz: Rate
    shift: Rate
    either: Rate


class Cuts(Struct):
    lz: float | None  # flagged below it
    shift: float | None  # flagged beyond it, up or down
    lz_n: int
    shift_n: int


class CheckResult(Struct):
    model: str
    answers: int  # to items that vary
    too_few: bool
    lz: float | None
    ability: float | None
    shift: float | None
    lz_flag: bool | None  # None if the check could not be made
    shift_flag: bool | None
    cuts: Cuts


class Scores(NamedTuple):
    answers: Floats
    ability: Floats
    lz: Floats
    shift: Floats


def person_fit(calibration: Calibration, answers: Floats) -> Floats:
    """Return lz, the standardised log-likelihood at each model's own ability. It is NaN without answers."""
    abilities = calibration.abilities(answers)[0]
    probabilities = calibration.probabilities(abilities)
    logits = np.where(np.isnan(answers), 0, calibration.logits(abilities))
    spread = np.sqrt((probabilities * (1 - probabilities) * logits**2).sum(axis=1))
    lz: Floats = np.nansum((answers - probabilities) * logits, axis=1) / np.where(spread > 0, spread, np.nan)
    return lz


def lowest_cut(honest: Floats, false_alarms: float) -> float | None:
    """Return the cut-off that a new honest value falls below at no more than the false-alarm rate.

    A new value is below the kth lowest of n with a probability of at most k / (n + 1).
    """
    values = np.sort(honest[~np.isnan(honest)])
    rank = min(math.floor(false_alarms * (len(values) + 1) + 1e-9), len(values))
    return float(values[rank - 1]) if rank > 0 else None


class Fold:
    """Scores answers, in the columns of the cohort, by a calibration that did not see the models `rows`."""

    def __init__(self, cohort: Matrix, rows: NDArray[np.intp], priors: bool) -> None:
        others = cohort.of_models(np.setdiff1d(np.arange(len(cohort.models)), rows))
        self.rows, self.calibration = rows, fit(others, priors=priors).calibration
        places = {item: column for column, item in enumerate(cohort.items)}
        self.columns = np.array([places[item] for item in self.calibration.items], dtype=np.intp)
        self._examiner = AdaptiveTester(self.calibration, others)

    def scores(self, answers: Floats, past: Floats, reruns: Floats | None = None) -> Scores:
        """Score answers against past ones. The short test is taken from `reruns`, if there are any."""
        now, past = answers[:, self.columns], past[:, self.columns]
        seen = self._examiner.replay(now if reruns is None else reruns[:, self.columns], TEST_LENGTH)
        shift = self.calibration.abilities(seen)[0] - self.calibration.abilities(past)[0]
        shift[np.minimum(answered(seen), answered(past)) < MIN_ANSWERS] = np.nan
        return scores_without_shift(self.calibration, now)._replace(shift=shift)


def answered(answers: Floats) -> Floats:
    counts: Floats = (~np.isnan(answers)).sum(axis=1).astype(float)
    return counts


def scores_without_shift(calibration: Calibration, answers: Floats) -> Scores:
    counts = answered(answers)
    ability = np.where(counts > 0, calibration.abilities(answers)[0], np.nan)
    lz = np.where(counts >= MIN_ANSWERS, person_fit(calibration, answers), np.nan)
    return Scores(counts, ability, lz, np.full(len(answers), np.nan))


def cuts_from(lz: Floats, shift: Floats, false_alarms: float) -> Cuts:
    furthest = lowest_cut(-np.abs(shift), false_alarms)
    counts = (int((~np.isnan(values)).sum()) for values in (lz, shift))
    return Cuts(lowest_cut(lz, false_alarms), None if furthest is None else -furthest, *counts)


def check(model: str, scores: Scores, row: int, cuts: Cuts) -> CheckResult:
    answers, (ability, lz, shift) = (
        int(scores.answers[row]),
        (finite_or_none(values[row]) for values in scores[1:]),
    )
    lz_flag = None if lz is None or cuts.lz is None else lz < cuts.lz - 1e-6
    shift_flag = None if shift is None or cuts.shift is None else abs(shift) > cuts.shift + 1e-6
    return CheckResult(model, answers, answers < MIN_ANSWERS, lz, ability, shift, lz_flag, shift_flag, cuts)


def flag_rates(runs: list[CheckResult]) -> FlagRates:
    """Return how often each check raised a flag, among the runs for which it could be made."""
    lz, shift = [run.lz_flag for run in runs], [run.shift_flag for run in runs]
    either = [None if pair == (None, None) else any(pair) for pair in zip(lz, shift, strict=True)]
    made = ([flag for flag in flags if flag is not None] for flags in (lz, shift, either))
    return FlagRates(*(rate_of(np.array(flags, dtype=bool)) for flags in made))
