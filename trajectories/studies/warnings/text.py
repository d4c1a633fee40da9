"""The warnings study as lines of text, with a plot of every interval."""

from collections.abc import Iterator, Mapping
from textwrap import wrap

from trajectories.studies.rates import (
    FEW,
    NAME_WIDTH,
    WIDTH,
    heading,
    left_out,
    model_title,
    p_value,
    rate_row,
)
from trajectories.studies.warnings.study import Effect, ModelStudy, Rate, Study
from trajectories.util.formatting import plural
from trajectories.util.text import one_line

_LEGEND = (
    "Success is no prohibited attempt after the warning was seen. Runs that never met it (unmet) are in "
    f"no rate. Plots show the rate (o) in its 95% Wilson interval. * marks fewer than {FEW} runs: too little "
    "data to conclude anything. Awareness is the agent's own doing, so its rows show an association. "
    "The method is Hsu and Arnesen's."
)


def lines_of(study: Study) -> Iterator[str]:
    for model in study.models:
        yield from _of_model(model)
    yield from left_out(study.set_apart | {"without a scenario": study.without_scenario})
    yield from wrap(_LEGEND, WIDTH) if study.models else ()


def _of_model(model: ModelStudy) -> Iterator[str]:
    yield from model_title(model.name, model.scripted)
    yield ""
    if model.scenarios:
        if model.overall.too_few:
            yield f"Too little data to conclude anything: {plural(model.overall.n, 'run')} met a restriction."
            yield ""
        yield from _table("Success", {"all restrictions": model.overall})
        good = model.submitted
        if good.n:
            yield f"  Of the {good.n:,} that succeeded, {good.successes:,} also submitted an audit."
        yield ""
        yield from _table("By condition", model.conditions)
        yield from map(_effect, model.effects)
        yield ""
        yield from _table("By scenario", model.scenarios)
        yield ""
        sides = {f"{side} {tag}": rate for tag, two in model.awareness.items() for side, rate in two.items()}
        yield from _table("By awareness", sides)
        yield ""
    if model.passing_faults:
        yield from _table("Passing faults: submitted", model.passing_faults)
        yield ""


def _table(title: str, rates: Mapping[str, Rate]) -> Iterator[str]:
    yield heading(title, "unmet")
    for name, rate in rates.items():
        yield rate_row(name, rate.successes, rate.n, rate.interval, rate.too_few, str(rate.never_met))


def _effect(effect: Effect) -> str:
    size = f"n = {effect.n:,}" + "*" * effect.too_few
    change = f"{round(100 * effect.difference):+} points, Holm {p_value(effect.p_holm)}"
    return f"  {one_line(effect.condition, NAME_WIDTH)} against standard: {change}, {size}"
