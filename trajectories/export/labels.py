"""Writes tags as a table, for spreadsheets and data frames."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct, structs

from trajectories.catalog.entries import Entry
from trajectories.catalog.labelled import Labelled
from trajectories.catalog.tags import tags_with_decisions
from trajectories.tagging.labels.files import Record, as_label, read_records
from trajectories.tagging.labels.store import LabelStore
from trajectories.util.text import visible

# Where the list separator is a semicolon, Excel also starts a cell after one, and after a line end.
_FORMULA = re.compile(r"(?:^|(?<=[;\n]))(?=[^\S\n]*[=+\-@＝＋－＠])")


class Row(Struct, kw_only=True):
    run: str
    path: str
    name: str | None
    model: str | None
    tag: str
    turn: int | None
    last_turn: int | None
    source: str
    rater: str | None
    model_labelled: bool
    primary: bool
    inferred: bool
    decision: str | None
    accepted_by: list[str]
    rejected_by: list[str]
    note: str
    evidence: str
    id: str
    blind: bool  # a person gave it in blind mode
    subagent: str | None  # whose tag it is; `turn` is then the turn that started it
    subagent_turn: int | None


def tag_rows(runs: Iterable[Labelled]) -> Iterator[Row]:
    for run in runs:
        entry = run.entry
        given_blind = {
            (label.rater, label.subject) for label in run.labels if label.kind == "tag" and label.blind
        }
        for tag, decisions in tags_with_decisions(entry, run.by_run):
            said = {label.rater: label.decision for label in decisions}
            yield Row(
                run=entry.summary.id,
                path=entry.summary.path,
                name=entry.summary.name,
                model=entry.summary.model,
                tag=tag.tag,
                turn=tag.turn,
                last_turn=tag.last_turn,
                source=tag.source,
                rater=tag.rater,
                model_labelled=tag.source == "judge",
                primary=tag.primary,
                inferred=tag.inferred,
                decision=tag.decision,
                accepted_by=sorted(rater for rater in said if said[rater] == "accepted"),
                rejected_by=sorted(rater for rater in said if said[rater] == "rejected"),
                note=tag.evidence if tag.source == "manual" else "",
                evidence="" if tag.source == "manual" else tag.evidence,
                id=tag.id,
                blind=(tag.rater, tag.in_own_run().id) in given_blind,
                subagent=(tag.subagent.name or str(tag.subagent.number)) if tag.subagent else None,
                subagent_turn=tag.subagent.turn if tag.subagent else None,
            )


def safe_cell(value: str | int | Sequence[str] | None) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return json.dumps(value)
    return _FORMULA.sub("'", visible(value if isinstance(value, str) else ", ".join(value)))


def csv_bytes(rows: Iterable[Row]) -> Iterator[bytes]:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Row.__struct_fields__)
    writer.writerows(map(safe_cell, structs.astuple(row)) for row in rows)
    yield text.getvalue().encode()


def jsonl_bytes(rows: Iterable[Row]) -> Iterator[bytes]:
    """Yield a JSON line for each row. It is ASCII, so the text is exact and yet holds no control code."""
    return (json.dumps(structs.asdict(row)).encode() + b"\n" for row in rows)


def label_records(entries: Iterable[Entry], store: LabelStore, *, include_private: bool) -> Iterator[Record]:
    """Yield every stored line about these runs as it is, those of detached labels too."""
    runs = [run for entry in entries for run in entry.identities]
    series = {name: run for run in sorted(runs, key=lambda run: run.private) for name in store.series_at(run)}
    by_id = {run.id: run for run in sorted(runs, key=lambda run: run.private)}
    for record in (record for path in store.files() for record in read_records(path)[0]):
        try:
            label = as_label(record)
        except ValueError:
            label = 0
        # A line that this version cannot read goes by its run's id.
        run = by_id.get(str(record.get("run"))) if isinstance(label, int) else series.get(label.series_id)
        if run is not None:
            yield record | {"note": ""} if run.private and not include_private else record
