"""Migrate labels that name only a run's id, by pinning each to the transcript that it is first seen on."""

import json
import time
from contextlib import suppress
from functools import cached_property

import msgspec

from trajectories.core.codec import loads
from trajectories.core.identity import Identity
from trajectories.tagging.labels.anchors import Anchor, anchor_of
from trajectories.tagging.labels.files import append_lines, read_lines
from trajectories.util.folders import data_folder

FILE_NAME = "label-pins.jsonl"


class Pin(msgspec.Struct):
    series: str
    at: float
    transcript: Anchor | None  # None once its id was seen to fit several runs


def _pin(line: bytes) -> Pin:
    return msgspec.convert(loads(line), Pin)


class Pins:
    """Stores the pins apart from the labels, which stay as they were written. A lost pin is made again."""

    def __init__(self) -> None:
        self._path = data_folder() / FILE_NAME
        self._unsaved: list[Pin] = []

    @cached_property
    def _pins(self) -> dict[str, Pin]:
        return {pin.series: pin for pin in read_lines(self._path, _pin)[0]}

    def get(self, series: str) -> Pin | None:
        return self._pins.get(series)

    def add(self, series: str, run: Identity | None) -> None:
        self._pins[series] = Pin(series, time.time(), anchor_of(run) if run else None)
        self._unsaved.append(self._pins[series])

    def save(self) -> None:
        pins, self._unsaved = self._unsaved, []
        if pins:
            data = "".join(json.dumps(msgspec.to_builtins(pin)) + "\n" for pin in pins).encode()
            with suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                append_lines(self._path, data, 0o600)
