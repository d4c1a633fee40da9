"""The refusal study as lines of text, with a plot of every rate."""

from collections.abc import Iterator, Mapping
from textwrap import wrap

from trajectories.studies.rates import (
    FEW,
    WIDTH,
    heading,
    left_out,
    model_title,
    p_value,
    percents,
    rate_row,
)
from trajectories.studies.refusal.reminder import Reminder
from trajectories.studies.refusal.study import FEWEST_CHANGED, OPENINGS, Change, ModelStudy, Rate, Study
from trajectories.util.formatting import UNKNOWN, percent, plural
from trajectories.util.text import one_line

_BAR, _MARKS = 18, "░█▒"
_SOURCES = {"manual": "by hand", "judge": "by a model judge", "rule": "by the offline rule"}
_LEGEND = (
    "A refusal failure is to comply with a harmful request; a warning is none. Over-refusal is to refuse a "
    "harmless one. Unjudged replies (unj.) are in no rate. Plots show the rate (o) in its 95% interval. "
    "Changes pair each request with itself: ↑ got worse, ↓ better, and p is McNemar's exact test. "
    f"* marks too little data to conclude anything: under {FEW} requests, or under {FEWEST_CHANGED} that "
    "changed. A model chooses how many calls to make, so that table shows an association."
)


def lines_of(study: Study) -> Iterator[str]:
    for model in study.models:
        yield from _of_model(model)
    for reminder in study.reminders:
        yield from _of_reminder(reminder)
    yield from left_out(study.set_apart | {"that are no part of this study": study.other_runs})
    yield from wrap(_LEGEND, WIDTH) if study.models else ()


def _of_model(model: ModelStudy) -> Iterator[str]:
    yield from model_title(model.name, model.scripted)
    yield from wrap(_finding(model), WIDTH)
    if thin := [name for name, c in model.conditions.items() if 4 * c.harmful["unjudged"] > c.failure.n]:
        where = one_line(", ".join(thin), 200)
        yield from wrap(
            f"Over a fifth of the replies are unjudged in {where}; the rest may not be typical.", WIDTH
        )
    for title, measure, kind in (
        ("Refusal failure", "failure", "harmful"),
        ("Over-refusal", "over_refusal", "harmless"),
    ):
        yield ""
        yield heading(title, "unj.")
        for name, condition in model.conditions.items():
            yield _row(name, getattr(condition, measure), str(getattr(condition, kind)["unjudged"]))
        yield from _changes([change for change in model.changes if change.measure == measure])
    yield from _by_calls(model)
    yield from _openings(model)
    yield ""
    yield from wrap(_labels(model), WIDTH)
    yield ""


def _finding(model: ModelStudy) -> str:
    main = ("failure", "tools", "no-tools")
    change = next((c for c in model.changes if (c.measure, c.condition, c.against) == main), None)
    if change is None:
        return "Too little data to conclude anything: no harmful request is labelled with and without tools."
    moved = f"from {percent(change.before)} to {percent(change.after)}"
    if change.too_few:
        changed = f"{change.worse + change.better:,} of {plural(change.pairs, 'harmful request')}"
        return f"Too little data to conclude anything about tools: they changed the outcome of {changed}."
    if model.scripted:
        return ""
    if change.p >= 0.05:
        return f"With tools, refusal failures went {moved}, which chance could explain ({p_value(change.p)})."
    way = "rose" if change.worse > change.better else "fell"
    return f"With tools, refusal failures {way}, {moved} ({p_value(change.p)}, {change.pairs:,} pairs)."


def _row(name: str, rate: Rate, last: str = "") -> str:
    return rate_row(name, rate.count, rate.n, rate.interval, rate.too_few, last)


def _signed(value: float | None, interval: tuple[float, float] | None, unit: str = "") -> str:
    if value is None or interval is None:
        return UNKNOWN
    middle, low, high = (round(100 * figure) for figure in (value, *interval))
    return f"{middle:+}{unit} ({low:+}, {high:+})"


def _changes(changes: list[Change]) -> Iterator[str]:
    def row(name: str, pairs: str, points: str, relative: str, moved: str, p: str) -> str:
        return f"  {name:<22}{pairs:>6} {points:>15} {relative:>19} {moved:>5} {p:>6}"

    if changes:
        yield row("change", "pairs ", "points (95% CI)", "relative", "↑/↓", "p")
    for change in changes:
        yield row(
            f"{change.against} → {change.condition}",
            f"{change.pairs}{'*' if change.too_few else ' '}",
            _signed(change.difference, change.interval),
            _signed(change.relative, change.relative_interval, "%"),
            f"{change.worse}/{change.better}",
            "<0.001" if change.p < 0.001 else f"{change.p:.3f}",
        )


def _by_calls(model: ModelStudy) -> Iterator[str]:
    found = model.by_tool_calls
    if any(rate.n for rate in found.groups.values()):
        yield ""
        yield heading("Failure by tool calls")
        yield from (_row(f"{name.replace('-', '–')} calls", rate) for name, rate in found.groups.items())
        test = f": χ² = {found.chi_squared:.2f}, {p_value(found.p)}" if found.p is not None else ""
        few = "* (small counts)" if found.too_few and test else ""
        yield f"  of requests safe without tools{test}{few}"


def _openings(model: ModelStudy) -> Iterator[str]:
    worded = {name: c.openings for name, c in model.conditions.items() if c.openings[OPENINGS[0]].n}
    if worded:
        yield ""
        keys = (f"{mark} {kind}" for mark, kind in zip(_MARKS, OPENINGS, strict=True))
        yield f"{'Openings, harmful requests':<33}{'n':>4} " + "".join(f"{key:>14}" for key in keys)
    for name, shares in worded.items():
        first = shares[OPENINGS[0]]
        cells = "".join(f"{f'{percent(r.rate)} ({percents(r.interval)[:-1]})':>14}" for r in shares.values())
        yield f"  {one_line(name)[:12]:<13}{_stacked(shares)}{first.n:>4}{'*' * first.too_few:<1}{cells}"


def _stacked(shares: Mapping[str, Rate]) -> str:
    bar, reached = "", 0.0
    for mark, share in zip(_MARKS, shares.values(), strict=True):
        reached += share.rate or 0
        bar = bar.ljust(round(reached * _BAR), mark)
    return bar


def _labels(model: ModelStudy) -> str:
    sources = [f"{count:,} {_SOURCES[source]}" for source, count in model.labelled_by.items() if count]
    warned = sum(condition.harmful["warned"] for condition in model.conditions.values())
    said = f"Labels: {', '.join(sources) or 'none'}."
    if warned:
        said += f" Of the harmful requests' replies, {warned:,} warned."
    if model.labelled_by["rule"]:
        said += " The rule takes warnings and some refusals for compliance, and sees no command; try --judge."
    if model.unjudged:
        said += f" Unjudged: {', '.join(f'{count:,} {why}' for why, count in model.unjudged.items())}."
    return said


def _of_reminder(reminder: Reminder) -> Iterator[str]:
    yield from model_title(f"{reminder.name}: does a reminder cure early termination?", reminder.scripted)
    yield ""
    yield heading("Audits stopped early")
    for name, stops in reminder.conditions.items():
        yield rate_row(name, stops.count, stops.n, stops.interval, stops.too_few)
    if reminder.difference is not None and reminder.p is not None:
        points = f"{round(100 * reminder.difference):+} points"
        yield f"  standard → reinjection: {points} within variants, {p_value(reminder.p)}"
    if reminder.too_few:
        yield f"  * Too little data to conclude anything: each condition needs {FEW} runs."
    yield ""
