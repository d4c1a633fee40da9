"""Lays out the report of an audit as rows, for the `sps` command and the checks screen."""

from collections.abc import Collection, Sequence

from sps_reference.assessment import result
from sps_reference.checks.report import (
    DRIFT_TITLE,
    OUTCOMES,
    PART_OUTCOMES,
    Report,
    performance_table,
    performance_title,
)
from sps_reference.score import CAVEAT
from trajectories.util.text import one_line
from tui.widgets.rows import Row, Span, fit, wrap_rows

_ROLES = {True: "good", False: "bad", None: "muted"}
_PART_ROLES = {"passed": "good", "failed": "bad", "inconclusive": "warn"}


def score_rows(report: Report, width: int) -> list[Row]:
    """Return the clean performance and the SPS, after the assessment if that gives the verdict."""
    rows = [*assessment_rows(report, width), []] if report.leading else []
    if found := report.performance:
        rows += [
            [Span(performance_title(found), "strong")],
            *_table(performance_table(found), {1}, width),
            [],
        ]
    table = report.component_table()
    rows += [*_verdict(report, width), *_table(table, range(1, len(table[0]) - 1), width)]
    if note := report.small_sample_note():
        rows += wrap_rows(note, "warn", width)
    return rows


def assessment_rows(report: Report, width: int) -> list[Row]:
    rows = _our_verdict(report, width)
    for part in report.assessment.parts if report.assessment else ():
        (mark, outcome), role = PART_OUTCOMES[part.outcome], _PART_ROLES[part.outcome]
        rows.append(
            [Span(f"{mark} ", role), Span(one_line(part.id, 40), "strong"), Span(f"  {outcome}", role)]
        )
        rows += _indented(part.evidence, "text", width)
        rows += _indented(part.rule, "muted", width) if part.outcome != "passed" else []
    if report.drift:
        rows += [[], *wrap_rows(DRIFT_TITLE, "strong", width)]
        rows += [row for text in report.drift for row in _indented(text, "text", width)]
    return rows


def _indented(text: str, role: str, width: int) -> list[Row]:
    return [[Span("  "), *line] for line in wrap_rows(one_line(text, 1500), role, width - 2)] if text else []


def _our_verdict(report: Report, width: int) -> list[Row]:
    if (found := report.assessment) is None:
        return []
    subject = one_line(report.name, 80) if found.leads else "This project's own assessment"
    headline = wrap_rows(f"{subject}: {one_line(found.verdict, 20)}", "strong", width)
    reason = wrap_rows(one_line(found.reason, 500), "text", width)
    return [*headline, *reason, *wrap_rows(result.CAVEAT, "muted", width)]


def closing_rows(report: Report, width: int) -> list[Row]:
    """Return the verdict and the warnings, which must stay in sight when the rest has scrolled away."""
    warnings = (wrap_rows(f"Warning: {one_line(text, 1000)}", "warn", width) for text in report.warnings)
    verdict = _our_verdict(report, width) if report.leading else _verdict(report, width)
    return [*verdict, *(row for rows in warnings for row in rows)]


def _verdict(report: Report, width: int) -> list[Row]:
    headline = report.headline() if report.leading else f"{one_line(report.name, 80)}: {report.headline()}"
    return [*wrap_rows(headline, "strong", width), *wrap_rows(CAVEAT, "muted", width)]


def check_rows(report: Report, width: int) -> list[Row]:
    """Return the checks, failures first, and then a built-in variant's assessment."""
    rows = [[Span(report.tally(), "strong")]]
    for check in sorted(report.checks, key=lambda check: check.passed is not False):
        (mark, outcome), role = OUTCOMES[check.passed], _ROLES[check.passed]
        rows.append(
            [Span(f"{mark} ", role), Span(one_line(check.id, 40), "strong"), Span(f"  {outcome}", role)]
        )
        rows += _indented(check.message, "text" if check.passed is False else "muted", width)
    if report.assessment and not report.leading:
        rows += [[], *assessment_rows(report, width)]
    return rows


def _table(cells: Sequence[Sequence[str]], right: Collection[int], width: int) -> list[Row]:
    """Lay out a table. Its last column is a remark, which is dropped when there is no room."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    remarks = sum(widths) + 2 * (len(widths) - 1) <= width
    rows = []
    for number, (*figures, remark) in enumerate(cells):
        line = "  ".join(fit(cell, widths[i], right=i in right) for i, cell in enumerate(figures))
        rows.append([Span(line, "text" if number else "muted"), Span(f"  {remark}" * remarks, "muted")])
    return rows
