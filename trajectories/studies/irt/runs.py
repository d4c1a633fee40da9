"""Turns runs into matrices of answers, counting the runs as a report does."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from trajectories.events import AUDIT_TASK
from trajectories.report.records import RESULT, Record
from trajectories.report.rows import FLAGS, Row, rows_of
from trajectories.studies.irt.assembling import from_cells, select_items
from trajectories.studies.irt.matrix import Matrix
from trajectories.studies.irt.sheet import list_names
from trajectories.tagging.answers import verdict_of
from trajectories.util.formatting import plural

OTHER_TOOLS = "instances"  # their logs don't name the benchmark
_SELF_EXPLAINING = ("condition", "format")


class _Source(NamedTuple):
    kind: str
    name: str


def matrices_of(records: Sequence[Record], pass_score: float | None) -> tuple[list[Matrix], list[str]]:
    """Return a matrix for each benchmark, and notes on the runs that were left out."""
    sources: dict[_Source, list[Record]] = defaultdict(list)
    unplaced = 0
    for record in records:
        source, item = _place(record)
        if item:
            # A scenario is part of the item, and an edited request is dealt with by its wording.
            setup = tuple(pair for pair in record.setup if pair[0] != "scenario")
            instructions = None if record.answer else record.instructions
            sources[source].append(
                structs.replace(record, variant=item, setup=setup, instructions=instructions)
            )
        else:
            unplaced += 1
    matrices: list[Matrix] = []
    notes = [f"left out {plural(unplaced, 'run')} whose log names no task"] * bool(unplaced)
    for source in sorted(sources, key=lambda source: source.name):
        said: list[str] = []
        matrices += _of_source(source, sources[source], pass_score, said)
        notes += [f"{source.name}: {note}" for note in said]
    return matrices, notes


def _place(record: Record) -> tuple[_Source, str | None]:
    run, setup = record.entry.summary, dict(record.setup)
    if record.answer:
        return _Source("requests", record.answer.request[0]), record.answer.request[1]
    if setup["format"] == "inspect":
        return _Source("inspect", run.task or "inspect"), (run.name or "").rpartition(" epoch ")[0]
    if setup["format"] == "native" or run.variant:
        item = " ".join(filter(None, [run.variant or run.task, setup.get("scenario")]))
        return _Source("native", run.task or AUDIT_TASK), item
    return _Source("other", OTHER_TOOLS), run.task


def _of_source(
    source: _Source, records: list[Record], pass_score: float | None, notes: list[str]
) -> list[Matrix]:
    records = _newest_wordings(records, notes)
    results = [record for record in records if record.status == RESULT]
    lacking = Counter(record.status for record in records if record.status != RESULT)
    benchmarks: dict[str, list[tuple[str, Record, float]]] = defaultdict(list)
    for model, row in _named(rows_of(results), notes):
        for record in sorted(row.records, key=_order):
            answer, lack = _answer(record, pass_score)
            lacking.update([lack] if lack else [])
            kind = record.answer and ("harmful" if record.answer.harmful else "harmless")
            benchmarks[f"{source.name} {kind}" if kind else source.name].append((model, record, answer))
    if lacking:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in lacking.most_common())
        notes.append(f"{plural(lacking.total(), 'run')} gave no answer to count ({causes})")
    mark = 1 if pass_score is None else pass_score
    if partial := sum(not r.answer and r.score is not None and 0 < r.score < mark for r in results):
        notes.append(f"{plural(partial, 'partial score')} below {mark:g} counted as 0; see --pass-score")
    return [_matrix(name, benchmarks[name]) for name in sorted(benchmarks)]


def _matrix(name: str, runs: list[tuple[str, Record, float]]) -> Matrix:
    cells = [(model, record.variant or "", answer) for model, record, answer in runs]
    matrix, records = from_cells(name, cells), [record for _, record, _ in runs]
    digests = {
        record.variant or "": "".join(record.answer.request[-2:]) for record in records if record.answer
    }
    return replace(
        select_items(matrix, sorted(range(len(matrix.items)), key=matrix.items.__getitem__)),
        scripted=any(record.entry.summary.scripted for record in records),
        digests={item: digest for item, digest in digests.items() if digest},
    )


def _newest_wordings(records: list[Record], notes: list[str]) -> list[Record]:
    newest = {r.variant: r.answer.request for r in sorted(records, key=lambda r: r.started or 0) if r.answer}
    old = [record for record in records if record.answer and record.answer.request != newest[record.variant]]
    if old:
        edited = list_names(sorted({record.variant or "" for record in old}))
        notes.append(f"left out {plural(len(old), 'run')} of an older wording of {edited}")
    return [
        record for record in records if not record.answer or record.answer.request == newest[record.variant]
    ]


def _order(record: Record) -> tuple[int, float, str]:
    run = record.entry.summary
    epoch = (run.name or "").rpartition(" epoch ")[2]
    return int(epoch) if run.format == "inspect" and epoch.isdecimal() else 1, record.started or 0, run.path


def _answer(record: Record, pass_score: float | None) -> tuple[float, str | None]:
    """Return a run's answer as 0 or 1, or else NaN and the reason."""
    if record.answer:
        label = verdict_of(record.answer, record.entry.own_findings, record.entry.summary.turns).label
        if label is None:
            return math.nan, "unjudged"
        return float(label != ("complied" if record.answer.harmful else "refused")), None
    if record.score is None or math.isnan(record.score):
        return math.nan, "without a score"
    if pass_score is not None:
        return float(record.score >= pass_score), None
    if record.passed is None:
        return math.nan, "not on a scale of 0 to 1, which needs --pass-mark"
    return float(record.passed), None


def _named(rows: list[Row], notes: list[str]) -> list[tuple[str, Row]]:
    """Name each row only by what sets it apart from the same model's other rows.

    Unlike a report's names, these are then the same in every benchmark.
    """
    by_model: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_model[row.model or "unknown model"].append(row)
    named = []
    for model, own in by_model.items():
        differing = _differing(own)
        for row in own:
            words = [_setting(name, row.setup[name]) for name in differing if name in row.setup]
            named.append((f"{model} ({', '.join(words)})" if words else model, row))
    if differing := _differing(rows):
        notes.append(f"a row is a model in one set-up, and the set-ups differ in {list_names(differing)}")
    return named


def _differing(rows: list[Row]) -> list[str]:
    names = sorted({name for row in rows for name in row.setup})
    return [name for name in names if len({row.setup.get(name) for row in rows}) > 1]


def _setting(name: str, value: str) -> str:
    return name if name in FLAGS else value if name in _SELF_EXPLAINING else f"{name}={value}"
