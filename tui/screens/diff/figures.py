"""The panes that compare two runs' results and spending, and chart their context on one scale."""

from sps_reference.score import CAVEAT
from trajectories.analysis import comparison_wording as wording
from trajectories.analysis.alignment import Step
from trajectories.analysis.comparison import Comparison
from trajectories.util import formatting
from tui.widgets import context_chart
from tui.widgets.pane import Pane
from tui.widgets.rows import Row, Span, fit, row_width, shorten, wrap_rows

SIDE_ROLES = ("primary", "accent")
_MARK_ROLES = {"✓": "good", "½": "warn", "✗": "bad"}


def digest(comparison: Comparison, width: int) -> Row:
    """Return the most important figures in one line, for narrow terminals."""
    named = {row.name: row.cells() for row in (*comparison.totals, *comparison.after_fork)}
    after = " after fork" if comparison.after_fork else ""
    entries = [named["score"], *wording.sps_rows(comparison)[-1:]]
    entries += [(named[name][0] + after, *named[name][1:]) for name in ("cost_usd", "input_tokens", "turns")]
    row: Row = []
    for label, a, b, _ in entries:
        item = [Span(f" {label} ", "muted"), Span(a.strip()), Span(" → ", "muted"), Span(f"{b.strip()} ")]
        if {a.strip(), b.strip()} != {formatting.UNKNOWN} and row_width(row + item) <= width:
            row += item
    return row


class FiguresPane(Pane):
    comparison: Comparison | None = None

    def __init__(self) -> None:
        super().__init__("Figures", id="figures")

    def build_rows(self) -> list[Row]:
        if (comparison := self.comparison) is None:
            return []
        rows = []
        for title, differences in wording.figure_groups(comparison):
            rows += [self._heading(title), *(self._row(*row.cells()) for row in differences), []]
        if not (sps := wording.sps_rows(comparison)):
            return rows[:-1]
        rows += [self._heading("audit"), *(self._row(*row) for row in sps)]
        if any("○" in cell for row in sps for cell in row):
            rows.append([Span("○ printed, not submitted", "muted")])
        if any(side.sps and side.sps.inferred for side in (comparison.a, comparison.b)):
            rows += wrap_rows(wording.INFERRED, "muted", self.text_width)
        if wording.references_differ(comparison):
            rows += wrap_rows("The references differ.", "warn", self.text_width)
        return rows + wrap_rows(CAVEAT, "muted", self.text_width)

    def _heading(self, title: str) -> Row:
        cell = (self.text_width - 8) // 3
        a, b = SIDE_ROLES
        first = fit(title, self.text_width - 2 * cell - 3)
        return [
            Span(first, "strong"),
            Span("A  ", a),
            Span(f"{'B  ':>{cell}}", b),
            Span(f"{'B-A':>{cell}}", "muted"),
        ]

    def _row(self, label: str, a: str, b: str, gap: str) -> Row:
        cell = (self.text_width - 8) // 3
        row = [Span(fit(label, self.text_width - 3 * cell), "muted")]
        for text in (a, b):
            text = text if text[-1] in "✓½✗ " or len(text) > cell - 2 else f"{text}  "
            mark = _MARK_ROLES.get(text[-1], "text")
            row += [Span(fit(text[:-1], cell - 1, right=True)), Span(text[-1], mark)]
        return [
            *row,
            Span(fit(gap, cell, right=True), "muted" if gap in ("0", formatting.UNKNOWN) else "strong"),
        ]


class CurvesPane(Pane):
    """Charts both contexts. A column is a row of the alignment, so one run's detour is the other's gap."""

    comparison: Comparison | None = None
    selected = 0

    def __init__(self) -> None:
        super().__init__("Context", id="curves")
        self._bars: tuple[int, list[list[context_chart.Bar]]] = (0, [])

    def build_rows(self) -> list[Row]:
        if (comparison := self.comparison) is None:
            return []
        pairs, runs = comparison.alignment.pairs, (comparison.a.summary, comparison.b.summary)
        top = max(run.peak_context or 0 for run in runs)
        if not top or not pairs:
            return [[Span("no token counts", "muted")]]
        if self._bars[0] != self.text_width:
            sides = ([pair.a for pair in pairs], [pair.b for pair in pairs])
            self._bars = self.text_width, [self._columns(steps) for steps in sides]
        height = max(1, min(14, (self.size.height - 4) // 2))
        rows: list[Row] = []
        for side, (run, step) in enumerate(zip(runs, pairs[self.selected][:2], strict=True)):
            now, peak = (
                formatting.mark_inexact(formatting.tokens(count), run.estimated)
                for count in (step.usage.input_tokens if step else None, run.peak_context)
            )
            words = shorten(f" {now} here · peak {peak}", self.text_width - 1)
            chart = context_chart.chart(self._bars[1][side], top, self.selected + 1, self.text_width, height)
            rows.append([Span("AB"[side], SIDE_ROLES[side]), Span(words, "muted")])
            rows += [[_tinted(span, side) for span in row] for row in chart]
        return rows

    def _columns(self, steps: list[Step | None]) -> list[context_chart.Bar]:
        count = max(1, min(len(steps), self.text_width - context_chart.AXIS_WIDTH))
        columns = []
        for i in range(count):
            rows = range(1 + i * len(steps) // count, 1 + (i + 1) * len(steps) // count)
            own = [step for step in steps[rows.start - 1 : rows.stop - 1] if step]
            highest = max(filter(None, (step.usage.input_tokens for step in own)), default=None)
            columns.append(context_chart.Bar(rows, highest, any(step.compacted for step in own)))
        return columns


def _tinted(span: Span, side: int) -> Span:
    """Colour a bar by its run. Replay dims the later turns, but here the whole curve matters."""
    if span.action is None:
        return span
    return span._replace(role="strong" if span.role == "key" else SIDE_ROLES[side])
