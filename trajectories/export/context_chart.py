"""Lays out the bar chart of a run's context size by turn."""

from trajectories.core.run import Run
from trajectories.export import svg
from trajectories.util import formatting

_WIDTH, _HEIGHT = 860, 170
_LEFT, _TOP, _BASE = 52, 18, 148
_MAX_BARS = 200
_WIDEST_BAR = 56
_MAX_TICKS = 21


def context_chart(run: Run) -> svg.Chart | None:
    """Return the chart, or None without token counts. A bar for several turns shows the highest."""
    outlines, window = run.outlines, run.header.context_window
    peak, total = outlines.totals.peak_context, len(outlines)
    if not peak:
        return None
    top = window if window and window / 4 < peak <= window else peak
    count = min(total, _MAX_BARS)
    step = min(_WIDEST_BAR, (_WIDTH - _LEFT) / count)
    shapes = []
    for share in (0, 0.5, 1):
        y = _BASE - (_BASE - _TOP) * share
        shapes.append(svg.line([(_LEFT, y), (_WIDTH, y)]))
        shapes.append(svg.text(_LEFT - 8, y + 4, formatting.tokens(top * share), "axis"))
    for i in range(count):
        numbers = range(1 + i * total // count, 1 + (i + 1) * total // count)
        turns, x = [outlines[number] for number in numbers], _LEFT + i * step
        if context := max(turn.context or 0 for turn in turns):
            height = max(1, (_BASE - _TOP) * context / top)
            size = formatting.mark_inexact(formatting.tokens(context), outlines.totals.estimated)
            css_class = "inherited" if turns[0].inherited else ""
            bar = svg.rect(x + step * 0.12, _BASE - height, step * 0.76, height, css_class, rx=2)
            shapes.append(bar._replace(tooltip=f"turn {numbers[0]}: {size}", link=f"#turn-{numbers[0]}"))
        if any(turn.compacted for turn in turns):
            shapes.append(svg.line([(x + step, _TOP - 10), (x + step, _BASE)], "cut"))
        if i % -(-count // _MAX_TICKS) == 0:
            shapes.append(svg.text(x + step / 2, _BASE + 16, str(numbers[0])))
    return svg.Chart(f"Context by turn, at most {formatting.tokens(peak)} tokens", _WIDTH, _HEIGHT, shapes)


def context_note(run: Run) -> str:
    """Return the sentences that explain the chart."""
    window = run.header.context_window
    notes = {
        f"The window holds {formatting.tokens(window)} tokens.": window,
        "A dashed line marks a compaction.": run.outlines.compactions,
        "Hollow bars are inherited turns.": run.outlines.totals.inherited_turns,
    }
    return " ".join(text for text, applies in notes.items() if applies)
