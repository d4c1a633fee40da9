"""The factors of several benchmarks as lines of text."""

from collections.abc import Iterator
from itertools import combinations
from textwrap import wrap

from trajectories.studies.irt.factors import Factors, Pair
from trajectories.studies.rates import WIDTH, name_cell
from trajectories.util.formatting import UNKNOWN, plural

_PAIRS = 6
_BAR = 28


def factor_lines(found: Factors) -> Iterator[str]:
    yield "━━ Factors ".ljust(WIDTH, "━")
    behind = f", {plural(found.models, 'model')}" if found.models else ""
    yield f"{plural(len(found.benchmarks), 'benchmark')}{behind}"
    if found.too_few:
        yield "Too little data to conclude anything: factors need 50 models, and 5 a benchmark."
    yield from wrap(_count(found), WIDTH)
    if found.solutions:
        yield ""
        yield f"{'factors':>9}{'CFI':>7}{'RMSEA':>7}{'eigenvalue':>12}{'by chance':>11}  variance explained"
    for place, solution in enumerate(found.solutions):
        values = (
            (found.parallel.eigenvalues[place], found.parallel.by_chance[place])
            if found.parallel
            else (None, None)
        )
        cfi, rmsea, seen, cut = (
            UNKNOWN if x is None else f"{x:.2f}" for x in (solution.cfi, solution.rmsea, *values)
        )
        bar = ("█" * round(_BAR * solution.variance)).ljust(_BAR, "·")
        yield f"{solution.factors:>9}{cfi:>7}{rmsea:>7}{seen:>12}{cut:>11}  {solution.variance:.0%} {bar}"
    if found.kept:
        yield ""
        yield from _loadings(found)
    yield ""
    yield from _pairs(found)


def _count(found: Factors) -> str:
    if not found.solutions:
        return "Factors need three benchmarks or more."
    if found.parallel and found.parallel_pca:
        common, components = found.parallel.keeps, found.parallel_pca.keeps
        said = f"Parallel analysis keeps {common}; on principal components, {components}."
        return said + f" So few benchmarks can show only {found.kept}." * (found.kept < common)
    why = "more models than benchmarks" if found.models else "the number of models: give --models N"
    return f"Parallel analysis needs {why}. The loadings are for eigenvalues above 1."


def _loadings(found: Factors) -> Iterator[str]:
    yield f"{'Loadings (* from 0.4)':<30}" + "".join(f"{f'F{n + 1}':>7} " for n in range(found.kept))
    for name, row in found.loadings.items():
        cells = "".join(f"{value:>+7.2f}{'*' if abs(value) >= 0.4 else ' '}" for value in row)
        yield f"  {name_cell(name, 28):<28}{cells}".rstrip()
    pairs = combinations(range(found.kept), 2)
    if between := ", ".join(f"F{i + 1}–F{j + 1} {found.factor_correlations[i][j]:+.2f}" for i, j in pairs):
        yield from wrap(f"Between the factors: {between}", WIDTH)


def _pairs(found: Factors) -> Iterator[str]:
    ordered = sorted(found.pairs, key=lambda pair: pair.correlation)
    against = [pair for pair in ordered if pair.trade_off]
    if against:
        yield f"{'Trade-offs: better at one, worse at the other':<59}{'r':>5}  95% CI"
    else:
        yield f"{'No trade-off shows. The weakest correlations':<59}{'r':>5}  95% CI"
    yield from map(_pair, (against or ordered)[:_PAIRS])
    if len(against) > _PAIRS:
        yield f"  … {len(against) - _PAIRS:,} more, in --json"


def _pair(pair: Pair) -> str:
    interval = "{:+.2f}, {:+.2f}".format(*pair.interval) if pair.interval else UNKNOWN
    one, other = (name_cell(name, 27) for name in pair.benchmarks)
    return f"  {one:<28} {other:<28}{pair.correlation:>+5.2f}  {interval}"
