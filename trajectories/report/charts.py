"""A report's charts, as inline SVG. Every mark has its figure in words beside it."""

from collections.abc import Iterable, Iterator
from html import escape

from trajectories.report.measures import has_failed, is_scored, tokens_of
from trajectories.report.rows import Row
from trajectories.util import formatting
from trajectories.util.formatting import percent
from trajectories.util.text import cut_middle, one_line

MAX_BARS, MAX_VARIANTS, MAX_LINES = 40, 8, 6
_WIDTH, _LEFT, _RIGHT, _STEP = 880, 250, 730, 28


def _svg(label: str, height: float, parts: Iterable[str]) -> str:
    return f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{label}">{"".join(parts)}</svg>'


def _text(x: float, y: float, text: str, kind: str = "", limit: int = 34) -> str:
    text = one_line(text)
    if limit < len(text) <= 2 * limit and kind == "name":
        # A row's name is whole, on two lines, since its middle may be all that tells it from the next.
        head, gap, tail = text.rpartition(" (")
        fits = gap and max(len(head), len(tail) + 1) <= limit
        first, second = (head, f"({tail}") if fits else (text[:limit], text[limit:])
        return _text(x, y - 6, first, kind, limit) + _text(x, y + 7, second, kind, limit)
    shown = cut_middle(text, limit, tail=(limit + 1) // 2)
    whole = f"<title>{escape(text)}</title>" if shown != text else ""
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" class="{kind}">{whole}{escape(shown)}</text>'


def _across(share: float) -> float:
    return round(_LEFT + share * (_RIGHT - _LEFT), 1)


def completion_chart(rows: list[Row]) -> str:
    rated = [(row, row.measures.completion_rate, row.measures.completion_interval) for row in rows]
    parts, y = [], _STEP / 2
    for row, rate, interval in [item for item in rated if item[2]][:MAX_BARS]:
        low, high = map(_across, interval or ())
        parts += [
            _text(_LEFT - 14, y, row.name, "name"),
            f'<path class="interval" d="M{low} {y - 5}v10m0 -5H{high}m0 -5v10"/>',
            f'<circle cx="{_across(rate or 0)}" cy="{y}" r="5"/>',
            _text(
                _RIGHT + 16, y, f"{percent(rate)} · {row.measures.completed}/{row.measures.scored}", "value"
            ),
        ]
        y += _STEP
    grid = (
        f'<path d="M{_across(tick / 4)} 0V{y - 12}"/>{_text(_across(tick / 4), y, percent(tick / 4))}'
        for tick in range(5)
    )
    return _svg("Completion rates with their 95% intervals", y + 10, [*grid, *parts]) if parts else ""


def variant_chart(rows: list[Row]) -> str:
    rows = [row for row in rows if row.measures.scored][:MAX_BARS]
    names = sorted({name for row in rows for name in row.variants if name})
    if not 1 < len(names) <= MAX_VARIANTS:
        return ""
    width = (_WIDTH - _LEFT) / len(names)
    parts = [_text(_LEFT + (i + 0.5) * width, 10, name, limit=int(width / 6)) for i, name in enumerate(names)]
    for line, row in enumerate(rows):
        y = 24 + line * _STEP
        parts.append(_text(_LEFT - 14, y + 13, row.name, "name"))
        for column, name in enumerate(names):
            x, m = _LEFT + column * width, row.variants[name].measures if name in row.variants else None
            if m is None or m.completion_rate is None:
                parts.append(_text(x + width / 2, y + 13, formatting.UNKNOWN))
                continue
            shade = f'class="done" fill-opacity="{0.05 + 0.4 * m.completion_rate:.2f}"'
            parts.append(
                f'<rect x="{x + 1:.1f}" y="{y}" width="{width - 2:.1f}" height="26" rx="4" {shade}/>'
            )
            parts.append(_text(x + width / 2, y + 13, f"{m.completed}/{m.scored}", "cell"))
    return _svg("Completed runs by model and variant", 26 + len(rows) * _STEP, parts)


def token_chart(rows: list[Row]) -> str:
    spent = [(row, total) for row in rows if (total := tokens_of(row.records))][:MAX_BARS]
    if not spent:
        return ""
    most, parts = max(total for _, total in spent), []
    kinds = {"done": "completed runs", "lost": "failed runs", "rest": "unscored or set apart"}
    for index, (kind, words) in enumerate(kinds.items()):
        parts.append(f'<rect class="{kind}" x="{_LEFT + 140 * index}" y="4" width="12" height="12"/>')
        parts.append(_text(_LEFT + 140 * index + 18, 10, words, "value"))
    for line, (row, total) in enumerate(spent):
        y, m = 28 + line * _STEP, row.measures
        scored, failed = (tokens_of(filter(test, row.records)) for test in (is_scored, has_failed))
        edges = [_across(tokens / most) for tokens in (0, scored - failed, scored, total)]
        for kind, start, stop in zip(kinds, edges, edges[1:], strict=False):
            parts.append(f'<rect class="{kind}" x="{start}" y="{y}" width="{stop - start:.1f}" height="18"/>')
        words = formatting.marked(formatting.tokens(total), m.estimated, m.tokens_partial)
        words += f" · {percent(m.failed_token_share)} failed" if m.failed_token_share else ""
        parts += [_text(_LEFT - 14, y + 9, row.name, "name"), _text(edges[-1] + 8, y + 9, words, "value")]
    return _svg("Tokens by the outcome of their runs", 26 + len(spent) * _STEP, parts)


def context_chart(rows: list[Row]) -> str:
    largest = sorted(rows, key=lambda row: -row.measures.runs)
    curves = [(row, curve) for row in largest if len(curve := row.context_by_turn) > 1][:MAX_LINES]
    return _svg("Mean context by turn", 250, _curves(curves)) if curves else ""


def _curves(curves: list[tuple[Row, list[float | None]]]) -> Iterator[str]:
    turns = max(len(curve) for _, curve in curves)
    most = max(value or 0 for _, curve in curves for value in curve)
    across = [round(56 + 530 * index / (turns - 1), 1) for index in range(turns)]
    for tick in range(5):
        y = 210 - 50 * tick
        yield f'<path d="M56 {y}h530"/>{_text(48, y, formatting.tokens(most * tick / 4), "axis")}'
    yield from (_text(across[index], 224, str(index + 1)) for index in range(0, turns, 1 + turns // 14))
    yield _text(321, 241, "turn")
    for line, (row, curve) in enumerate(curves):
        points = " ".join(
            f"{across[i]},{210 - 200 * value / most:.1f}" for i, value in enumerate(curve) if value
        )
        y = 14 + 22 * line
        yield f'<polyline class="line-{line}" points="{points}"/>'
        yield f'<polyline class="line-{line}" points="604,{y} 636,{y}"/>{_text(644, y, row.name, "value")}'
