"""Builds a report, and writes it as JSON and CSV."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from sps_reference.score import CAVEAT
from trajectories.catalog.query import Filter
from trajectories.export.labels import safe_cell as safe_cell
from trajectories.formats.discovery import StrPath
from trajectories.report.comparisons import Comparison, compare
from trajectories.report.counting import Watch, select
from trajectories.report.measures import MAX_K
from trajectories.report.rows import Group, Row, rows_of


class Report:
    def __init__(
        self,
        paths: Iterable[StrPath],
        where: Filter | None = None,
        watch: Watch = iter,
        pass_mark: float | None = None,
    ) -> None:
        self.pass_mark = pass_mark
        self.where = where.text if where else None
        self.selection = select(paths, where, watch, pass_mark)
        self.rows = rows_of(self.selection.records)
        self.comparisons = compare(self.rows)

    @property
    def advice(self) -> str | None:
        """Say why completion rates are missing, if a pass mark would give them."""
        records = self.selection.records
        if not (scores := [it.score for it in records if it.score is not None and it.passed is None]):
            return None
        return (
            f"Scores are not on a scale of 0 to 1 (here from {min(scores):g} to {max(scores):g}), so "
            "they give no completion rate. Say which score passes with --pass-mark."
        )

    @property
    def k(self) -> int:
        """Return the k of the pass^k that tables show, which is the most common number of repeats."""
        repeats = Counter(group.measures.scored for row in self.rows for group in row.variants.values())
        usual = max((n for n in repeats if n > 1), key=lambda n: (repeats[n], -n), default=2)
        return min(usual, MAX_K)

    def to_json(self) -> dict[str, Any]:
        return {
            "models": [
                _row_identity(row)
                | _figures(row)
                | {"setup": row.setup, "context_by_turn": row.context_by_turn}
                for row in self.rows
            ],
            "variants": [
                _row_identity(row) | {"variant": variant} | _figures(group)
                for row in self.rows
                for variant, group in row.variants.items()
            ],
            "comparisons": list(map(_comparison, self.comparisons)),
            "duplicates": self.selection.duplicates,
            "subagent_files": self.selection.subagent_files,
            "passed_over": len(self.selection.others),
            "pass_mark": self.pass_mark,
            "where": self.where,
            "caveat": CAVEAT,
            "problems": msgspec.to_builtins(self.selection.problems),
        }


def _row_identity(row: Row) -> dict[str, Any]:
    return {"model": row.model, "row": row.name, "differs": row.differs}


def _figures(group: Group) -> dict[str, Any]:
    figures: dict[str, Any] = msgspec.to_builtins(group.measures, str_keys=True)
    return figures


def _comparison(comparison: Comparison) -> dict[str, Any]:
    totals = comparison.totals
    return {
        "a": _row_identity(comparison.a) | {"completed": totals.a, "n": totals.a_trials},
        "b": _row_identity(comparison.b) | {"completed": totals.b, "n": totals.b_trials},
        "differs_in": comparison.differs_in,
        "variants": list(comparison.strata),
        "difference": comparison.difference,
        "test": comparison.test,
        "p": comparison.p,
        "p_holm": comparison.p_holm,
    }


def _csv_line(row: Row, level: str, variant: str | None, group: Group) -> dict[str, Any]:
    flat = {"level": level, **_row_identity(row), "variant": variant}
    for name, value in _figures(group).items():
        if name == "completion_interval":
            flat["completion_low"], flat["completion_high"] = value or (None, None)
        elif isinstance(value, dict):
            flat |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            flat[name] = value
    return flat


def csv_bytes(report: Report) -> Iterator[bytes]:
    """Yield a line for each model, and one for each of its variants. An unknown figure is an empty cell."""
    lines = [_csv_line(row, "model", None, row) for row in report.rows]
    lines += [_csv_line(row, "variant", *item) for row in report.rows for item in row.variants.items()]
    fixed = _csv_line(Row([], None, {}), "", None, Group([]))
    columns = [*fixed, *sorted({name for line in lines for name in line} - fixed.keys())]
    absent = {name: 0 for name in columns if name.startswith(("failures.", "tags."))}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(safe_cell, [*columns, "caveat"]))
    for line in lines:
        values = [line.get(name, absent.get(name)) for name in columns]
        values.append(None if line["unsafe_passes"] is None else CAVEAT)
        writer.writerow(f"{value:.10g}" if isinstance(value, float) else safe_cell(value) for value in values)
    yield text.getvalue().encode()
