"""Writes a report as Markdown."""

from collections.abc import Iterator

from trajectories.export.markdown import inline_text as inline
from trajectories.report.document import Report
from trajectories.report.tables import Table, headline, tables_of


def markdown_bytes(report: Report) -> Iterator[bytes]:
    yield f"# Report\n\n{inline(headline(report))}\n".encode()
    for table in tables_of(report):
        yield f"\n## {table.title}\n\n{_table(table)}\n".encode()
        if table.note:
            yield f"\n{table.note}\n".encode()


def _name(text: str) -> str:
    # Dialects disagree on how to keep a bar inside a cell, so it gets a stand-in.
    return inline(text.replace("|", "‹U+007C›"))


def _table(table: Table) -> str:
    lines = [
        table.headings,
        ["---"] * table.name_columns + ["--:"] * (len(table.headings) - table.name_columns),
    ]
    for row in table.rows:
        lines.append(
            [_name(cell.text) if i < table.name_columns else cell.text for i, cell in enumerate(row)]
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
