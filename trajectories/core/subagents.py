"""Reads the events of subagents, which are the runs that a run started."""

from collections.abc import Iterator
from typing import Any

from trajectories.core.codec import convert_event
from trajectories.events import BaseEvent, Event, Reply, Subagent

MAX_DEPTH = 20


def events_of(subagent: Subagent) -> Iterator[Event]:
    """Yield a subagent's events. A translated log holds them as events, and a native file as plain JSON."""
    for item in subagent.events:
        try:
            event: Any = item if isinstance(item, BaseEvent) else convert_event(item)
        except ValueError:
            continue
        if event is not None:
            yield event


def replies_of(subagent: Subagent, depth: int = 1) -> Iterator[Reply]:
    """Yield a subagent's replies, including those of its own subagents."""
    for event in events_of(subagent):
        if isinstance(event, Reply):
            yield event
        elif isinstance(event, Subagent) and depth < MAX_DEPTH:
            yield from replies_of(event, depth + 1)
