"""Where an `.eval` zip keeps its header and its samples."""

import re
from collections.abc import Iterator
from typing import Any

from trajectories.core.codec import loads
from trajectories.formats.inspect_ai.archive import Archive, check_size
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.shared.salvage import salvage
from trajectories.util.errors import LogError

_HEADERS = ("header.json", "_journal/start.json")  # the first is written when the eval ends
_SAMPLE = re.compile(r"samples/(.*)_epoch_(\d{1,9})(\.json|/sample\.json)", re.S)
_CHUNK = re.compile(r"(samples/.*)/(messages|events|attachments)/(\d{1,15})\.json", re.S)


def is_eval_file(log: LogFile) -> bool:
    return _HEADERS[1].encode() in log.head[:64] or not Archive(log).entries.keys().isdisjoint(_HEADERS)


class EvalFile:
    def __init__(self, log: LogFile) -> None:
        self._log = log
        self._archive = Archive(log)
        self._archive.check_total(sum(entry.size or 0 for entry in self._archive.entries.values()))
        if not self._archive.has_directory:
            self._note("the zip is cut off or damaged; the samples that are left were read")
        self._chunks: dict[str, list[tuple[str, int, str]]] = {}
        for match in filter(None, map(_CHUNK.fullmatch, self._archive.entries)):
            self._chunks.setdefault(match[1], []).append((match[2], int(match[3]), match[0]))

    def _note(self, message: str) -> None:
        self._log.problems.append(self._log.problem(None, message))

    def header(self) -> dict[str, Any]:
        for name in _HEADERS:
            if name in self._archive.entries and "eval" in (header := coerce.mapping(self._value(name))):
                return {"status": "started", **header}
        return {}

    def samples(self) -> Iterator[dict[str, Any]]:
        """Unpacked one at a time, by id and epoch: the zip has them as they finished."""
        for match in sorted(filter(None, map(_SAMPLE.fullmatch, self._archive.entries)), key=_order):
            try:
                sample = coerce.mapping(self._value(match[0]))
                if sample and match[3] != ".json":
                    self._join_chunks(sample, match[0].removesuffix(match[3]))
            except LogError as error:
                self._note(str(error))
                if self._archive.exhausted:
                    return
                continue
            if sample:
                yield {"id": match[1], "epoch": int(match[2]), **sample}

    def _value(self, name: str) -> Any:
        data, sound = self._archive.read(name)
        try:
            value = loads(data)
        except ValueError:
            value, sound = salvage(data)[0], False
        if not sound:
            self._note(f"{name} is cut off or damaged; {'read as far as possible' if value else 'skipped'}")
        return value

    def _join_chunks(self, sample: dict[str, Any], folder: str) -> None:
        """Gives a chunked sample the shape of a whole one."""
        chunks = sorted(self._chunks.get(folder, []))
        check_size(folder, sum(self._archive.entries[name].size or 0 for _, _, name in chunks))
        items: dict[str, dict[int, Any]] = {"messages": {}, "events": {}, "attachments": {}}
        for sequence, start, name in chunks:
            if isinstance(chunk := self._value(name), list):
                items[sequence].update(enumerate(chunk, start))
        # References are by position, so the pool ends where a chunk is lost.
        pool = items["messages"]
        whole = next(index for index in range(len(pool) + 1) if index not in pool)
        sample["message_pool"] = [pool[index] for index in range(whole)]
        sample["events"] = list(items["events"].values())
        sample["attachments"] = {str(index): text for index, text in items["attachments"].items()}


def _order(match: re.Match[str]) -> tuple[str, int]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), match[1]), int(match[2])
