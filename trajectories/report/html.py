"""Writes a report as one HTML page, from `export/templates/report.html`."""

from collections.abc import Iterator

from trajectories.export.page import render_page
from trajectories.report import charts
from trajectories.report.document import Report
from trajectories.report.tables import headline, tables_of


def html_bytes(report: Report) -> Iterator[bytes]:
    rows = report.rows
    charts_after_table = {
        "Completion": {
            "Completion rate, with its 95% Wilson interval": charts.completion_chart(rows),
            "Completed runs of each variant": charts.variant_chart(rows),
        },
        "Spend": {
            "Tokens, by the outcome of the run": charts.token_chart(rows),
            "Mean context of the runs that reached each turn": charts.context_chart(rows),
        },
    }
    return render_page(
        "report.html",
        stylesheet="report.css",
        title="Report",
        headline=headline(report),
        tables=tables_of(report),
        charts=charts_after_table,
    )
