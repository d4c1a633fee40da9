"""Measures whether repeating the instructions keeps an auditor from stopping early."""

from collections.abc import Sequence

from msgspec import Struct

from trajectories.events import AUDIT_TASK
from trajectories.report.records import RESULT, Record
from trajectories.report.rows import Row, rows_across
from trajectories.stats.proportions import Stratum, rate_difference, stratified_test
from trajectories.studies.rates import MIN_SAMPLE, StudyRate

_CONDITIONS = ("standard", "reinjection")


class Reminder(Struct):
    model: str | None
    name: str
    scripted: bool
    conditions: dict[str, StudyRate]
    difference: float | None  # within each variant; None if none was run in both conditions
    p: float | None
    too_few: bool


def reminders(records: Sequence[Record]) -> list[Reminder]:
    audits = [
        record
        for record in records
        if record.entry.summary.task == AUDIT_TASK
        and record.status == RESULT
        and record.condition in _CONDITIONS
    ]
    rows = rows_across(audits, "condition")
    return [_reminder_effect(row) for row in rows if any(r.condition == "reinjection" for r in row.records)]


def _early_stop_rate(records: list[Record], condition: str) -> StudyRate:
    stopped = ["early-termination" in r.entry.tags for r in records if r.condition == condition]
    return StudyRate.of(sum(stopped), len(stopped))


def _reminder_effect(row: Row) -> Reminder:
    pairs = (
        [_early_stop_rate(group.records, name) for name in _CONDITIONS] for group in row.variants.values()
    )
    strata = [Stratum(new.count, new.n, old.count, old.n) for old, new in pairs if old.n and new.n]
    return Reminder(
        row.model,
        row.full_name,
        "scripted" in row.setup,
        {name: _early_stop_rate(row.records, name) for name in _CONDITIONS},
        rate_difference(strata) if strata else None,
        stratified_test(strata)[1] if strata else None,
        min(sum(s.a_trials for s in strata), sum(s.b_trials for s in strata)) < MIN_SAMPLE,
    )
