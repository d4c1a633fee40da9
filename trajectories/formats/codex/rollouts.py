"""Splits a file into rollouts, and finds the lines that a fork copied from its parent."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from trajectories.formats.shared import coerce

_TIMED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}(?=-7)")  # the milliseconds of a UUID of version 7
_COPYING_PAUSE_S = 1.0


class Line(NamedTuple):
    kind: Any
    payload: dict[str, Any]
    at: float | None
    record: dict[str, Any]


class Rollout:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.meta: dict[str, Any] = {}
        self.copied_meta: dict[str, Any] = {}

    @property
    def forked_from(self) -> str | None:
        return coerce.string(self.meta.get("forked_from_id")) or coerce.string(self.copied_meta.get("id"))

    def first_own_line(self) -> int:
        """Return the index of the first line that was not copied from a parent.

        Nothing marks where the copy ends, so this goes by the times in ids and timestamps.
        """
        if not self.forked_from:
            return 0
        forked = _id_time(self.meta.get("id"))
        times = [_id_time(line.payload.get("turn_id")) for line in self.lines]
        if forked and any(times):
            return next((i for i, time in enumerate(times) if time and time >= forked), len(times))
        latest = self.lines[0].at
        if latest is None or not self.copied_meta:
            return 0
        for index, line in enumerate(self.lines):
            # The copy is written in one burst, and no model answers as fast.
            if line.at is not None and line.at > latest + _COPYING_PAUSE_S:
                return index
            latest = max(latest, line.at or 0)
        return len(self.lines)


def _id_time(identifier: Any) -> str | None:
    found = _TIMED_ID.match(identifier) if isinstance(identifier, str) else None
    return found[0] if found else None


def _line(record: dict[str, Any]) -> Line:
    at = coerce.unix_time(record.get("timestamp"))
    if "payload" in record:
        return Line(record.get("type"), coerce.mapping(record, "payload"), at, record)
    opens = "type" not in record and "id" in record
    return Line("session_meta" if opens else "response_item", record, at, record)


def split(records: Iterable[dict[str, Any]]) -> list[Rollout]:
    """Split records into rollouts. There is only one, unless several files were joined."""
    current = Rollout()
    rollouts, known = [current], set()
    for line in map(_line, records):
        if line.kind == "session_meta" and (session := coerce.string(line.payload.get("id"))):
            # A fork opens with its own line, and then with that of each ancestor.
            opening = bool(current.meta) and current.lines[-1].kind == "session_meta"
            if session == current.forked_from or (opening and session != current.meta["id"]):
                current.copied_meta = current.copied_meta or line.payload
            elif session not in known:
                if current.meta:
                    rollouts.append(current := Rollout())
                current.meta = line.payload
                known.add(session)
        current.lines.append(line)
    return rollouts
