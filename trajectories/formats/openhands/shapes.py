"""Recognises the kinds of record in OpenHands' logs."""

from typing import Any

from trajectories.formats.shared import coerce

NAME = "openhands"

Record = dict[str, Any]

_SOURCES = ("agent", "user", "environment", "hook")


def is_v1(record: Record) -> bool:
    return isinstance(record.get("kind"), str) and record.get("source") in _SOURCES and "id" in record


def is_event(record: Record) -> bool:
    if isinstance(record.get("action"), str):
        return "args" in record and (record.get("source") in _SOURCES or "message" in record)
    if isinstance(record.get("observation"), str):
        return "content" in record and (record.get("source") in _SOURCES or "extras" in record)
    return is_v1(record) and "timestamp" in record


def is_evaluation(record: Record) -> bool:
    if "instance_id" not in record or "history" not in record:
        return False
    history = record["history"]
    if history and isinstance(history, list):
        return any(map(is_event, events_in(history[:12])))
    return "test_result" in record or "metrics" in record  # it failed before its first event


def events_in(history: Any) -> list[Record]:
    """Return a history's events. In 2024 a history was a list of [action, observation] pairs."""
    items = history if isinstance(history, list) else []
    return coerce.objects([event for item in items for event in (item if isinstance(item, list) else [item])])


def time_of(event: Record) -> float | None:
    """Return an event's time. It has no zone, and reading it as UTC gives one result on every machine."""
    return coerce.unix_time(event.get("timestamp"))


def elapsed(start: float | None, stop: float | None) -> float | None:
    return None if start is None or stop is None else coerce.amount(round(stop - start, 3))
