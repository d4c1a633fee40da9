"""Context per turn as inline SVG. It holds figures only, and no text from the log."""

from trajectories.core.run import Run
from trajectories.util import formatting

_WIDTH, _HEIGHT = 860, 170
_LEFT, _TOP, _BASE = 52, 18, 148
_MAX_BARS = 200
_WIDEST_BAR = 56
_MAX_TICKS = 21


def context_chart(run: Run) -> str:
    """Empty without token counts. With more turns than bars, a bar is the highest of its stretch."""
    outlines, window = run.outlines, run.header.context_window
    peak, total = outlines.totals.peak_context, len(outlines)
    if not peak:
        return ""
    top = window if window and window / 4 < peak <= window else peak
    count = min(total, _MAX_BARS)
    step = min(_WIDEST_BAR, (_WIDTH - _LEFT) / count)
    shapes = [_gridline(top, share) for share in (0, 0.5, 1)]
    for i in range(count):
        numbers = range(1 + i * total // count, 1 + (i + 1) * total // count)
        turns, x = [outlines[number] for number in numbers], _LEFT + i * step
        if context := max(turn.context or 0 for turn in turns):
            height = max(1, (_BASE - _TOP) * context / top)
            size = formatting.marked(formatting.tokens(context), outlines.totals.estimated)
            tip = f"turn {numbers[0]}: {size}"
            shapes.append(
                f'<a href="#turn-{numbers[0]}"><rect class="{"inherited" * turns[0].inherited}" '
                f'x="{x + step * 0.12:.1f}" y="{_BASE - height:.1f}" width="{step * 0.76:.1f}" '
                f'height="{height:.1f}" rx="2"><title>{tip}</title></rect></a>'
            )
        if any(turn.compacted for turn in turns):
            shapes.append(f'<path class="cut" d="M{x + step:.1f} {_TOP - 10}V{_BASE}"/>')
        if i % -(-count // _MAX_TICKS) == 0:
            shapes.append(f'<text x="{x + step / 2:.1f}" y="{_BASE + 16}">{numbers[0]}</text>')
    notes = {
        f"The window holds {formatting.tokens(window)} tokens.": window,
        "A dashed line marks a compaction.": outlines.compactions,
        "Hollow bars are inherited turns.": outlines.totals.inherited_turns,
    }
    note = " ".join(text for text, applies in notes.items() if applies)
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Context by turn, at most '
        f'{formatting.tokens(peak)} tokens">{"".join(shapes)}</svg><p class="note">{note}</p>'
    )


def _gridline(top: int, share: float) -> str:
    y = _BASE - (_BASE - _TOP) * share
    tick = f'<text class="axis" x="{_LEFT - 8}" y="{y + 4:.0f}">{formatting.tokens(top * share)}</text>'
    return f'<path d="M{_LEFT} {y:.0f}H{_WIDTH}"/>{tick}'
