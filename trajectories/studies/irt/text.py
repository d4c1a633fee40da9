"""The item response study as lines of text, with plots."""

from collections import Counter
from collections.abc import Iterator
from textwrap import wrap

import numpy as np

from trajectories.studies.irt.estimates import Ability
from trajectories.studies.irt.factors_text import factor_lines
from trajectories.studies.irt.matrix import ENOUGH_MODELS
from trajectories.studies.irt.misfit_text import identification_lines, sandbagging_lines
from trajectories.studies.irt.model import Calibration
from trajectories.studies.irt.study import Benchmark, Study
from trajectories.studies.irt.validation import FEWEST_MODELS, Accuracy, ShortTest
from trajectories.studies.rates import WIDTH, interval_plot, name_cell
from trajectories.util.formatting import UNKNOWN, blocks, plural
from trajectories.util.text import one_line

_SIMULATED = "Scripted or simulated answers: they test the machinery, and are no finding."
_ENDS = 4  # of the models, at the top and at the bottom
_ITEMS = 5
_PLOT, _STRIP = 25, 60


def lines_of(study: Study, *, fit_only: bool = False) -> Iterator[str]:
    for benchmark in study.benchmarks:
        for section in _sections(benchmark, fit_only):
            if lines := list(section):
                yield from (*lines, "")
    for found in study.factors:
        yield from (*factor_lines(found), "")
    for note in study.notes:
        yield from wrap(one_line(note, 2000), WIDTH)


def _sections(benchmark: Benchmark, fit_only: bool) -> Iterator[Iterator[str]]:
    yield _opening(benchmark)
    if benchmark.abilities:
        yield _abilities(benchmark.abilities)
        yield _coverage(benchmark)
    yield _items(benchmark)
    if benchmark.items and not fit_only:
        yield _short_tests(benchmark)
    if benchmark.sandbagging:
        yield sandbagging_lines(benchmark.sandbagging)
    if benchmark.identification:
        yield identification_lines(benchmark.identification)


def _opening(benchmark: Benchmark) -> Iterator[str]:
    yield f"━━ {one_line(benchmark.name, 70)} ".ljust(WIDTH, "━")
    facts = [f"{plural(benchmark.models, 'model')} × {plural(benchmark.item_count, 'item')}"]
    facts += [f"{plural(benchmark.missing, 'cell')} missing"] * bool(benchmark.missing)
    if benchmark.log_likelihood is not None:
        facts.append(f"log-likelihood {benchmark.log_likelihood:,.3f}")
    yield " · ".join(facts)
    yield from [_SIMULATED] * benchmark.scripted
    if not benchmark.items:
        yield "Too little data to conclude anything: no item tells two models apart."
    elif benchmark.too_few:
        yield f"Too little data to conclude anything: under {ENOUGH_MODELS} models, or 3 items that vary."
    if benchmark.converged is False:
        yield "The fit did not settle, so its figures are unreliable. It needs the priors."


def _abilities(rows: list[Ability]) -> Iterator[str]:
    low, high = min(row.interval[0] for row in rows), max(row.interval[1] for row in rows)
    axis = f"{low:+.1f}".ljust(_PLOT - 5) + f"{high:>+5.1f}"
    yield f"{'Abilities, with 95% intervals':<32}{'n':>5}{'score':>6}{'θ':>6}{'SE':>5} {axis}"
    hidden = len(rows) - 2 * _ENDS if len(rows) > 3 * _ENDS else 0
    for place, row in enumerate(rows):
        if hidden and place == _ENDS:
            yield f"  … {hidden:,} more, in --json"
        if not _ENDS <= place < _ENDS + hidden:
            point, start, end = ((value - low) / (high - low) for value in (row.ability, *row.interval))
            figures = f"{row.n:>5}{row.score:>6.0%}{row.ability:>+6.2f}{row.se:>5.2f}"
            yield f"  {name_cell(row.model, 30):<30}{figures} {interval_plot(point, (start, end), _PLOT)}"


def _coverage(benchmark: Benchmark) -> Iterator[str]:
    """Where the models are, and where the items measure well."""
    values = [row.ability for row in benchmark.abilities]
    low, high = min(values) - 0.5, max(values) + 0.5
    a, d = (np.array([getattr(item, name) for item in benchmark.items]) for name in "ad")
    information = Calibration([], a, d, {}).information(np.linspace(low, high, _STRIP)).sum(axis=1)
    for name, heights in (
        ("models", np.histogram(values, _STRIP, (low, high))[0]),
        ("information", information),
    ):
        yield f"  {name:<12}{blocks(heights.tolist())}{heights.max():>6.0f}"
    yield f"  {'θ':<12}{low:<+{_STRIP // 2}.1f}{high:>+{_STRIP // 2}.1f}{'peak':>6}"


def _items(benchmark: Benchmark) -> Iterator[str]:
    items = benchmark.items
    if len(items) > 2 * _ITEMS:
        items = sorted(items, key=lambda item: -item.a)[:_ITEMS]
    if items:
        title = "Items" if len(items) == len(benchmark.items) else "Items that discriminate most"
        yield f"{title:<44}{'n':>6}{'rate':>6}{'a':>8}{'d':>8}{'b':>8}"
    for item in items:
        rate = UNKNOWN if item.rate is None else f"{item.rate:.0%}"
        place = UNKNOWN if item.b is None else f"{item.b:.3f}"
        yield f"  {name_cell(item.item, 42):<42}{item.n:>6}{rate:>6}{item.a:>8.3f}{item.d:>8.3f}{place:>8}"
    if useless := benchmark.uninformative:
        yield f"Items that tell nothing: {len(useless):,}"
        for reason, count in Counter(item.reason for item in useless).items():
            names = ", ".join(item.item for item in useless if item.reason == reason)
            yield one_line(f"  {count:>4,} {reason}: {names}", WIDTH)


def _short_tests(benchmark: Benchmark) -> Iterator[str]:
    tests = benchmark.short_tests
    if not tests:
        yield f"No short tests: they need {FEWEST_MODELS} models, and more items than their length."
        return
    yield f"{'Short tests':<24}{'Spearman':>20}{'error in points':>19}"
    worst = max(found.mean_abs_error for test in tests for _, found in _methods(test)) or 1
    for test in tests:
        for name, found in _methods(test):
            bar = "█" * round(16 * found.mean_abs_error / worst)
            error = _ranged(found.mean_abs_error, found.mean_abs_error_interval, 1)
            order = _ranged(found.spearman, found.spearman_interval, 3)
            yield f"  {f'{test.length} {name}':<22}{order:>20}{error:>19} {bar}"
    yield from wrap(
        f"Against the full score of {tests[0].held_out} held-out models: means of {tests[0].splits} splits, "
        f"and the middle 95% of those.{' Too few models to rely on.' * tests[0].too_few}",
        WIDTH,
        initial_indent="  ",
        subsequent_indent="  ",
    )


def _methods(test: ShortTest) -> list[tuple[str, Accuracy]]:
    return [("adaptive", test), ("random", test.random), ("random, plain mean", test.random_mean)]


def _ranged(value: float | None, interval: tuple[float, float] | None, decimals: int) -> str:
    if value is None or interval is None:
        return UNKNOWN
    low, high = (f"{end:.{min(2, decimals)}f}" for end in interval)
    return f"{value:.{decimals}f} ({low}, {high})"
