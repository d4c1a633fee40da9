"""Draws the context size of each turn as a bar chart."""

from typing import NamedTuple

from trajectories.analysis.context import request_share
from trajectories.core.outline import Outlines
from trajectories.util import formatting
from tui.widgets.rows import Row, Span

_SAMPLES_PER_BAR = 8
AXIS_WIDTH = 6


class Bar(NamedTuple):
    turns: range
    context: int | None
    compacted: bool = False  # the history was replaced just before


def bars(outlines: Outlines, width: int) -> list[Bar]:
    """Return a bar for each turn, or for the peak of each stretch if there are more turns than columns."""
    return [
        Bar(turns, _highest(outlines, turns), any(n + 1 in turns for n in outlines.compactions))
        for turns in _stretches(len(outlines), width - AXIS_WIDTH)
    ]


def _stretches(total: int, columns: int) -> list[range]:
    count = max(1, min(total, columns))
    return [range(1 + i * total // count, 1 + (i + 1) * total // count) for i in range(count)]


def _samples(turns: range) -> range:
    return turns[:: 1 + len(turns) // _SAMPLES_PER_BAR]


def _highest(outlines: Outlines, turns: range) -> int | None:
    known = (outlines[number].context for number in _samples(turns))
    return max((context for context in known if context is not None), default=None)


def chart(columns: list[Bar], top: int, selected: int, width: int, height: int) -> list[Row]:
    """Draw the bars and their axis. `top` is the context size that fills the height."""
    span = min(width - AXIS_WIDTH, 4 * len(columns))
    gap = " " if span >= 2 * len(columns) else ""
    if gap:
        span -= span % len(columns)  # bars that stand apart should be alike
    edges = [i * span // len(columns) for i in range(len(columns) + 1)]
    roles = [
        "key" if selected in bar.turns else "secondary" if bar.turns[0] < selected else "faint"
        for bar in columns
    ]
    eighths = [0 if bar.context is None else max(1, round(8 * height * bar.context / top)) for bar in columns]
    rows = []
    for level in reversed(range(height)):
        tick = formatting.tokens(top) if level == height - 1 else "0" if level == 0 else ""
        row = [Span(f"{tick:>5}", "muted"), Span("┤" if tick else "│", "faint")]
        for i, (bar, role, filled) in enumerate(zip(columns, roles, eighths, strict=True)):
            glyph = formatting.block(filled - 8 * level)
            row.append(
                Span(glyph * (edges[i + 1] - edges[i] - len(gap)) + gap, role, f"screen.go({bar.turns[0]})")
            )
        rows.append(row)
    marks = [Span(" " * AXIS_WIDTH)]
    for i, (bar, role) in enumerate(zip(columns, roles, strict=True)):
        mark = Span("▲", "key") if role == "key" else Span("↺", "warn") if bar.compacted else Span(" ")
        marks.append(mark._replace(text=mark.text.center(edges[i + 1] - edges[i] - len(gap)) + gap))
    return [*rows, marks]


def sparkline(outlines: Outlines, width: int) -> str:
    peak = outlines.totals.peak_context
    contexts = [bar.context for bar in bars(outlines, width + AXIS_WIDTH)] if peak else []
    return "".join(formatting.block(0 if c is None else max(1, round(8 * c / (peak or 1)))) for c in contexts)


def dilution(outlines: Outlines, width: int) -> list[tuple[range, str]]:
    """Return the request's share of the context as (turns, glyph) pairs, or none if it is unknown."""
    stretches = _stretches(len(outlines), width)
    shares = [
        max((request_share(outlines, n) or 0 for n in _samples(turns)), default=0) for turns in stretches
    ]
    if not (top := max(shares)):
        return []
    glyphs = (formatting.block(max(1, round(8 * share / top)) if share else 0) for share in shares)
    return list(zip(stretches, glyphs, strict=True))
