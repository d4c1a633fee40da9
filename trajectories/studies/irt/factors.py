"""Finds how many traits lie behind several benchmarks, and which benchmarks trade off."""

import math
from collections.abc import Mapping
from itertools import combinations
from statistics import correlation

import numpy as np
from msgspec import Struct
from scipy.optimize import minimize

from trajectories.stats.correlation import fisher_interval
from trajectories.studies.irt.matrix import Correlations, Floats

_RANDOM_SETS = 1000
_MIN_SHARED = 5
_MODELS_A_BENCHMARK, _ENOUGH_MODELS = 5, 50
_MAX_FACTORS = 6


class Solution(Struct):
    factors: int
    variance: float  # the share of all that it explains
    cfi: float | None
    rmsea: float | None


class Parallel(Struct):
    eigenvalues: list[float]
    by_chance: list[float]  # their 95th percentiles in random data
    keeps: int


class Pair(Struct):
    benchmarks: tuple[str, str]
    correlation: float
    interval: tuple[float, float] | None
    trade_off: bool  # negative, and not by chance as far as is known


class Factors(Struct, kw_only=True):
    benchmarks: list[str]
    models: int | None
    too_few: bool
    pairs: list[Pair]
    solutions: list[Solution]
    parallel: Parallel | None
    parallel_pca: Parallel | None
    kept: int
    loadings: dict[str, list[float]]  # after oblimin rotation
    factor_correlations: list[list[float]]


def correlate(abilities: Mapping[str, Mapping[str, float]]) -> Correlations | None:
    """Correlate each pair of benchmarks over their shared models. One that shares too few is left out."""

    def shared(one: str, other: str) -> Floats:
        both = [(value, abilities[other][m]) for m, value in abilities[one].items() if m in abilities[other]]
        return np.array(both).reshape(-1, 2)

    pairs = {pair: shared(*pair) for pair in combinations(abilities, 2)}
    unfit = [pair for pair, both in pairs.items() if len(both) < _MIN_SHARED or both.std(0).min() < 1e-9]
    names = list(abilities)
    while unfit:
        worst = max(reversed(names), key=lambda name: sum(name in pair for pair in unfit))
        names.remove(worst)
        unfit = [pair for pair in unfit if worst not in pair]
    if len(names) < 2:
        return None
    table = np.eye(len(names))
    for (i, one), (j, other) in combinations(enumerate(names), 2):
        table[i, j] = table[j, i] = correlation(*pairs[one, other].T.tolist())
    return Correlations(names, table, min(len(pairs[pair]) for pair in combinations(names, 2)))


def factors(found: Correlations, *, seed: int = 0) -> Factors:
    names, n, size = found.benchmarks, found.models, len(found.benchmarks)
    table = _positive_definite(found.table)
    # With more factors than this, a solution has more unknowns than there are correlations.
    counts = [k for k in range(1, min(size, _MAX_FACTORS + 1)) if (size - k) ** 2 >= size + k]
    extracted = {count: _minimum_residual(table, count) for count in counts}
    common, components = _parallel_analysis(table, n, seed) if n and n > size + 1 and counts else (None, None)
    kept = min(len(counts), common.keeps if common else int((np.linalg.eigvalsh(table) > 1).sum()))
    loadings, between = _oblimin(extracted[kept]) if kept else (np.zeros((size, 0)), np.zeros((0, 0)))
    return Factors(
        benchmarks=names,
        models=n,
        too_few=n is not None and n < max(_ENOUGH_MODELS, _MODELS_A_BENCHMARK * size),
        pairs=[_pair((a, b), found.table[i, j], n) for (i, a), (j, b) in combinations(enumerate(names), 2)],
        solutions=[_solution(table, unrotated, n) for unrotated in extracted.values()],
        parallel=common,
        parallel_pca=components,
        kept=kept,
        loadings=dict(zip(names, loadings.tolist(), strict=True)),
        factor_correlations=between.tolist(),
    )


def _pair(names: tuple[str, str], r: float, n: int | None) -> Pair:
    if n is None or n < 4:
        return Pair(names, float(r), None, bool(n is None and r < 0))
    low, high = fisher_interval(float(np.clip(r, -0.999999, 0.999999)), n)
    return Pair(names, float(r), (low, high), high < 0)


def _positive_definite(table: Floats) -> Floats:
    """Make a table positive definite, which rounded or pairwise correlations need not be."""
    values, vectors = np.linalg.eigh(table)
    mended: Floats = (vectors * np.maximum(values, 1e-4)) @ vectors.T
    scale = np.sqrt(np.diag(mended))
    mended /= np.outer(scale, scale)
    return mended


def _minimum_residual(table: Floats, count: int) -> Floats:
    def extract(unique: Floats) -> tuple[Floats, Floats]:
        reduced = table - np.diag(unique)
        values, vectors = np.linalg.eigh(reduced)
        loadings = vectors[:, -count:] * np.sqrt(np.maximum(values[-count:], 0))
        return loadings, reduced - loadings @ loadings.T

    def loss(unique: Floats) -> tuple[float, Floats]:
        residuals = extract(unique)[1]
        return float((residuals**2).sum()), -2 * np.diag(residuals)

    start = (1 / np.diag(np.linalg.inv(table))).clip(0.005, 1)
    bounds = [(0.005, 1)] * len(table)
    return extract(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x)[0]


def _solution(table: Floats, loadings: Floats, n: int | None) -> Solution:
    size, count = loadings.shape
    variance, freedom = float((loadings**2).sum() / size), ((size - count) ** 2 - size - count) / 2
    if n is None or not freedom or (weight := n - 1 - (2 * size + 5) / 6 - 2 * count / 3) <= 0:
        return Solution(count, variance, None, None)
    implied = loadings @ loadings.T
    implied += np.diag(np.maximum(0.005, 1 - np.diag(implied)))
    ratio = np.linalg.solve(implied, table)
    misfit = max(0.0, weight * float(np.trace(ratio) - np.linalg.slogdet(ratio)[1] - size) - freedom)
    without_factors = -(weight + 2 * count / 3) * float(np.linalg.slogdet(table)[1]) - size * (size - 1) / 2
    cfi = 1 - misfit / max(misfit, without_factors) if misfit else 1.0
    return Solution(count, variance, cfi, math.sqrt(misfit / (freedom * (n - 1))))


def _parallel_analysis(table: Floats, n: int, seed: int) -> tuple[Parallel, Parallel]:
    """Run Horn's parallel analysis twice: with squared multiple correlations on the diagonal, and ones."""
    rng = np.random.default_rng(seed)
    random = np.array([np.corrcoef(rng.normal(size=(len(table), n))) for _ in range(_RANDOM_SETS)])
    tables = np.concatenate([table[None], random])
    unique = 1 / np.diagonal(np.linalg.inv(tables), axis1=1, axis2=2)

    def compared(stack: Floats) -> Parallel:
        values = np.linalg.eigvalsh(stack)[:, ::-1]
        cuts = np.percentile(values[1:], 95, axis=0)
        return Parallel(values[0].tolist(), cuts.tolist(), int((values[0] > cuts).cumprod().sum()))

    return compared(tables - unique[:, :, None] * np.eye(len(table))), compared(tables)


def _oblimin(unrotated: Floats) -> tuple[Floats, Floats]:
    """Rotate by direct quartimin. The strongest factor comes first, and its largest loading is positive."""
    count = unrotated.shape[1]

    def rotated(flat: Floats) -> tuple[Floats, Floats]:
        axes = flat.reshape(count, count) / np.linalg.norm(flat.reshape(count, count), axis=0)
        return unrotated @ np.linalg.pinv(axes).T, axes.T @ axes

    def complexity(flat: Floats) -> float:
        squares = rotated(flat)[0] ** 2
        return float((squares.sum(axis=1) ** 2).sum() - (squares**2).sum())

    loadings, between = rotated(minimize(complexity, np.eye(count).ravel(), method="BFGS").x)
    order = np.argsort(-(loadings**2).sum(axis=0))
    signs = np.where(loadings[np.abs(loadings).argmax(axis=0), np.arange(count)] < 0, -1, 1)
    return (loadings * signs)[:, order], (between * np.outer(signs, signs))[np.ix_(order, order)]
