"""Identifies which of the cohort's models gave a set of answers."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.special import bdtrc

from trajectories.stats.proportions import Rate, wilson
from trajectories.studies.irt.matrix import Floats, Matrix
from trajectories.studies.irt.misfit_checks import MIN_ANSWERS, rate_of
from trajectories.studies.rates import MIN_SAMPLE

ASSUMED_NOISE, _ASSUMED_ON_QUIRKS = 0.10, 0.20
FLIPPED, SHORT = (0.03, 0.10, 0.25), 40
_NEIGHBOURS = 5
_ALPHA, _ALPHA_ON_QUIRKS, _DECISIVE_ODDS = 0.005, 0.05, 100
_MAX_SIMULATED, _MAX_LISTED = 200, 20

Verdict = Literal["match", "tie", "none", "too-few"]
Claim = Literal["confirmed", "possible", "contradicted"]
Signs = NDArray[np.float32]  # 1 and -1 for the answers and 0 if missing, so that products count them


class Noise(Struct):
    source: Literal["repeats", "given", "assumed"]
    rate: float
    most: float  # the rate that a rerun is tested against
    on_quirks: float  # the same, on the items where a model differs from those most like it
    repeats: int


class Candidate(Struct):
    model: str
    disagreement: Rate


class Identified(Struct):
    model: str  # the claimed name
    verdict: Verdict
    claim: Claim | None  # None if the cohort has too few answers under that name
    tied: int  # how many models it may be
    candidates: list[Candidate]  # nearest first; for "none", the nearest alone
    claimed: Candidate | None
    quirks_lost: Rate | None  # of the nearest


class Accuracy(Struct):
    flipped: float
    items: int
    nearest: Rate  # the right model is nearer than every other
    recognised: Rate  # the verdict is a match with it, or a tie that includes it


class Identification(Struct):
    n: int
    too_few: bool
    noise: Noise
    suspects: list[Identified]
    accuracy: list[Accuracy]
    left_out_rejected: Rate
    left_out_matched: Rate  # wrongly, with one other model


def _signs(answers: Floats) -> Signs:
    signs: Signs = (answers == 1).astype(np.float32) - (answers == 0)
    return signs


class _References:
    def __init__(self, cohort: Matrix) -> None:
        self.signs = _signs(cohort.answers)
        self._answered = np.abs(self.signs)
        self._neighbours: dict[int, NDArray[np.intp]] = {}

    def _products(self, with_signs: Signs, with_answered: Signs) -> tuple[Floats, Floats]:
        used = np.flatnonzero(with_answered)
        columns = used if 20 * len(used) < len(with_answered) else slice(None)
        return (
            (self.signs[:, columns] @ with_signs[columns]).astype(float),
            (self._answered[:, columns] @ with_answered[columns]).astype(float),
        )

    def distances(self, signs: Signs, without: int | None = None) -> tuple[Floats, Floats, Floats]:
        """Count each model's disagreements and shared items.

        Their ratio is infinite if too few are shared.
        """
        balance, shared = self._products(signs, np.abs(signs))
        if without is not None:
            balance[without] = shared[without] = 0
        differing = (shared - balance) / 2
        return differing, shared, np.where(shared >= MIN_ANSWERS, differing / shared.clip(1), np.inf)

    def leads(self, signs: Signs, row: int) -> Floats:
        """Count how much more often the answers side with `row` than with each model that differs."""
        theirs, ours = self._products(signs * self._answered[row], signs * self.signs[row])
        return (ours - theirs) / 2

    def quirks_lost(self, signs: Signs, row: int, without: int | None = None) -> NDArray[np.bool_]:
        """Return whether the answers lack each quirk of `row`: an answer unlike most of its neighbours'."""
        if row not in self._neighbours:
            rates = self.distances(self.signs[row], without=row)[2]
            order = rates.argsort(kind="stable")[: _NEIGHBOURS + 1]
            self._neighbours[row] = order[np.isfinite(rates[order])]
        near = [other for other in self._neighbours[row] if other != without][:_NEIGHBOURS]
        quirks = (self.signs[near].sum(axis=0) * self.signs[row] < 0) & (signs != 0)
        lost: NDArray[np.bool_] = signs[quirks] != self.signs[row, quirks]
        return lost


def _noise(cohort: Matrix, references: _References, given: float | None) -> Noise:
    if given is not None:
        return Noise("given", given, given, max(given, _ASSUMED_ON_QUIRKS), 0)
    changes, quirks = [], []
    for row, model in enumerate(cohort.models):
        for again in map(_signs, cohort.repeats.get(model, ())):
            both = again * references.signs[row]
            if both.any():
                changes.append(both[both != 0] < 0)
                quirks.append(references.quirks_lost(again, row))
    if sum(map(len, changes)) < MIN_ANSWERS:
        return Noise("assumed", ASSUMED_NOISE, ASSUMED_NOISE, _ASSUMED_ON_QUIRKS, 0)
    most = _upper_rate(changes)
    on_quirks = _upper_rate(quirks) if sum(map(len, quirks)) >= MIN_ANSWERS else _ASSUMED_ON_QUIRKS
    return Noise("repeats", float(np.concatenate(changes).mean()), most, max(on_quirks, most), len(changes))


def _upper_rate(repeats: list[NDArray[np.bool_]]) -> float:
    """Return an upper bound on the rate of change, since models vary in it and a few repeats say little."""
    pooled = np.concatenate(repeats)
    rates = [changed.mean() for changed in repeats if len(changed) >= MIN_SAMPLE]
    return max(wilson(int(pooled.sum()), len(pooled))[1], float(np.quantile(rates or [0], 0.9)))


def _plausible(count: Floats | int, n: Floats | int, rate: float, rare: float) -> NDArray[np.bool_]:
    tail = bdtrc(np.asarray(count) - 1, np.asarray(n).astype(int), rate)
    plausible: NDArray[np.bool_] = (np.asarray(count) == 0) | (tail >= rare)
    return plausible


class _Comparison:
    def __init__(
        self, references: _References, signs: Signs, noise: Noise, without: int | None = None
    ) -> None:
        self.differing, self.shared, self.rates = references.distances(signs, without)
        self.order = self.rates.argsort(kind="stable")[: np.isfinite(self.rates).sum()]
        self.tied, self.quirks_lost = self.order[:0], None
        self.verdict: Verdict = "too-few"
        if not len(self.order):
            return
        nearest = int(self.order[0])
        self.quirks_lost = lost = rate_of(references.quirks_lost(signs, nearest, without))
        plausible = _plausible(self.differing, self.shared, noise.most, _ALPHA)
        if not (plausible[nearest] and _plausible(lost.count, lost.n, noise.on_quirks, _ALPHA_ON_QUIRKS)):
            self.verdict = "none"
            return
        slip = min(noise.on_quirks, 0.4)  # at a half, no lead would be enough
        close = references.leads(signs, nearest) * math.log((1 - slip) / slip) < math.log(_DECISIVE_ODDS)
        self.tied = self.order[(close & plausible)[self.order]]
        self.verdict = "match" if len(self.tied) == 1 else "tie"


def _identified(model: str, found: _Comparison, models: list[str]) -> Identified:
    def candidate(row: int) -> Candidate:
        return Candidate(models[row], rate_of(np.arange(found.shared[row]) < found.differing[row]))

    claim: Claim | None = None
    claimed = None
    if model in models and np.isfinite(found.rates[row := models.index(model)]):
        claimed = candidate(row)
        claim = (
            "contradicted" if row not in found.tied else "possible" if len(found.tied) > 1 else "confirmed"
        )
    listed = found.tied[:_MAX_LISTED] if len(found.tied) else found.order[:1]
    candidates = [candidate(int(row)) for row in listed]
    return Identified(model, found.verdict, claim, len(found.tied), candidates, claimed, found.quirks_lost)


def _accuracy(
    references: _References, rows: list[int], noise: Noise, random: np.random.Generator
) -> Iterator[Accuracy]:
    total = references.signs.shape[1]
    for length in [total, SHORT] if total > SHORT else [total]:
        for flipped in FLIPPED:
            nearest, recognised = [], []
            for row in rows:
                signs = references.signs[row].copy()
                signs[random.permutation(np.flatnonzero(signs))[length:]] = 0
                signs[random.random(total) < flipped] *= -1
                found = _Comparison(references, signs, noise)
                nearest.append((found.rates <= found.rates[row]).sum() == 1)
                recognised.append(row in found.tied)
            yield Accuracy(flipped, length, rate_of(np.array(nearest)), rate_of(np.array(recognised)))


def identification(
    cohort: Matrix, suspects: Matrix | None, *, noise: float | None = None, seed: int = 0
) -> Identification:
    """Identify each suspect, and measure how well that works on the cohort.

    `noise` is how often a model disagrees with itself. It overrides the cohort's repeats.
    """
    if noise is not None and not 0 <= noise <= 0.5:
        raise ValueError(f"noise is between 0 and 0.5, not {noise}")
    references, random = _References(cohort), np.random.default_rng(seed)
    level = _noise(cohort, references, noise)
    identified = []
    if suspects is not None:
        for model, signs in zip(suspects.models, _signs(suspects.answers_to(cohort.items)), strict=True):
            identified.append(_identified(model, _Comparison(references, signs, level), cohort.models))
    usable = np.flatnonzero(np.count_nonzero(references.signs, axis=1) >= MIN_ANSWERS)
    too_few = len(usable) < 2
    rows = [] if too_few else [int(row) for row in random.permutation(usable)[:_MAX_SIMULATED]]
    verdicts = [_Comparison(references, references.signs[row], level, without=row).verdict for row in rows]
    left_out = np.array([verdict for verdict in verdicts if verdict != "too-few"], dtype=str)
    return Identification(
        n=len(cohort.models),
        too_few=too_few,
        noise=level,
        suspects=identified,
        accuracy=[] if too_few else list(_accuracy(references, rows, level, random)),
        left_out_rejected=rate_of(left_out == "none"),
        left_out_matched=rate_of(left_out == "match"),
    )
