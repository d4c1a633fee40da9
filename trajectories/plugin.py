"""Exports all that a third party's format needs. docs/formats.md has an example."""

from trajectories.events import Call, End, Message, Notice, Reply, Result, Usage
from trajectories.formats import Format
from trajectories.formats.shared.jsonl import records
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.shared.translation import Translation

__all__ = [
    "Call",
    "End",
    "Format",
    "LogFile",
    "Message",
    "Notice",
    "Reply",
    "Result",
    "Translation",
    "Usage",
    "records",
]
