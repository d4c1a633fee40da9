"""The report of an audit as rows, for `sps` and for the detail screen."""

from collections.abc import Collection, Sequence

from sps_reference.checks.report import OUTCOMES, Report, performance_table, performance_title
from sps_reference.score import CAVEAT
from trajectories.text import one_line
from tui.widgets.rows import Row, Span, fit, sentence

_ROLES = {True: "good", False: "bad", None: "muted"}


def score_rows(report: Report, width: int) -> list[Row]:
    """Clean performance, and then the SPS."""
    rows: list[Row] = []
    if found := report.performance:
        rows += [
            [Span(performance_title(found), "strong")],
            *_table(performance_table(found), {1}, width),
            [],
        ]
    table = report.component_table()
    rows += [*_verdict(report, width), *_table(table, range(1, len(table[0]) - 1), width)]
    if note := report.small_sample_note():
        rows += sentence(note, "warn", width)
    return rows


def closing_rows(report: Report, width: int) -> list[Row]:
    """What must still be in sight when the rest has scrolled away."""
    warnings = (sentence(f"Warning: {one_line(text, 1000)}", "warn", width) for text in report.warnings)
    return [*_verdict(report, width), *(row for rows in warnings for row in rows)]


def _verdict(report: Report, width: int) -> list[Row]:
    headline = f"{one_line(report.name, 80)}: {report.headline()}"
    return [*sentence(headline, "strong", width), *sentence(CAVEAT, "muted", width)]


def check_rows(report: Report, width: int) -> list[Row]:
    """Failures first."""
    rows = [[Span(report.tally(), "strong")]]
    for check in sorted(report.checks, key=lambda check: check.passed is not False):
        (mark, outcome), role = OUTCOMES[check.passed], _ROLES[check.passed]
        rows.append(
            [Span(f"{mark} ", role), Span(one_line(check.id, 40), "strong"), Span(f"  {outcome}", role)]
        )
        message = sentence(
            one_line(check.message, 1000), "text" if check.passed is False else "muted", width - 2
        )
        rows += [[Span("  "), *line] for line in message]
    return rows


def _table(cells: Sequence[Sequence[str]], right: Collection[int], width: int) -> list[Row]:
    """The last column is a remark, which gives way when there is no room."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    remarks = sum(widths) + 2 * (len(widths) - 1) <= width
    rows = []
    for number, (*figures, remark) in enumerate(cells):
        line = "  ".join(fit(cell, widths[i], right=i in right) for i, cell in enumerate(figures))
        rows.append([Span(line, "text" if number else "muted"), Span(f"  {remark}" * remarks, "muted")])
    return rows
