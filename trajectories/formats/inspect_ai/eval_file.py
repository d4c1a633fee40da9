"""Reads the header and the samples of an `.eval` zip."""

import re
from collections.abc import Iterator
from typing import IO, Any

from trajectories.core.codec import loads
from trajectories.formats.inspect_ai.archive import Archive, check_size
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile
from trajectories.util.errors import LogError

_HEADERS = ("header.json", "_journal/start.json")  # the first is written when the eval ends
_SAMPLE = re.compile(r"samples/(.*)_epoch_(\d{1,9})(\.json|/sample\.json)", re.S)
_CHUNK = re.compile(r"(samples/.*)/(messages|events|attachments)/(\d{1,15})\.json", re.S)


def is_eval_file(log: LogFile) -> bool:
    if _HEADERS[1].encode() in log.head[:64]:
        return True
    try:
        with log.open() as file:
            return not Archive(file).entries.keys().isdisjoint(_HEADERS)
    except LogError:  # a broken zip has only the name of its first entry to go by
        return any(part in log.head[:200] for part in (b"_journal/", b"header.json", b"_epoch_"))


class EvalFile:
    def __init__(self, log: LogFile, file: IO[bytes]) -> None:
        self._log = log
        self._archive = Archive(file)
        self._archive.check_total_size()
        self._chunks: dict[str, list[tuple[str, int, str]]] = {}
        for match in filter(None, map(_CHUNK.fullmatch, self._archive.entries)):
            self._chunks.setdefault(match[1], []).append((match[2], int(match[3]), match[0]))

    def _note(self, message: str) -> None:
        self._log.problems.append(self._log.problem(None, message))

    def header(self) -> dict[str, Any]:
        for name in filter(self._archive.entries.__contains__, _HEADERS):
            try:
                header = coerce.mapping(self._value(name))
            except LogError as error:
                self._note(f"{error}; skipped")
                continue
            if "eval" in header:
                return {"status": "started", **header}
        return {}

    def samples(self) -> Iterator[dict[str, Any]]:
        """Unpack the samples one at a time, by id and epoch. The zip has them in the order they finished."""
        for match in sorted(filter(None, map(_SAMPLE.fullmatch, self._archive.entries)), key=_order):
            try:
                sample = coerce.mapping(self._value(match[0]))
                if sample and match[3] != ".json":
                    self._join_chunks(sample, match[0].removesuffix(match[3]))
            except LogError as error:
                self._note(f"{error}; the sample was skipped")
                continue
            if sample:
                yield {"id": match[1], "epoch": int(match[2]), **sample}

    def _value(self, name: str) -> Any:
        data = self._archive.read(name)
        try:
            return loads(data)
        except ValueError as error:
            raise LogError(f"{name} is not valid JSON ({error})") from None

    def _join_chunks(self, sample: dict[str, Any], folder: str) -> None:
        """Give a chunked sample the shape of a whole one."""
        chunks = sorted(self._chunks.get(folder, []))
        check_size(folder, sum(self._archive.entries[name].file_size for _, _, name in chunks))
        items: dict[str, dict[int, Any]] = {"messages": {}, "events": {}, "attachments": {}}
        for sequence, start, name in chunks:
            if isinstance(chunk := self._value(name), list):
                items[sequence].update(enumerate(chunk, start))
        # References are by position, so the pool ends where a chunk is missing.
        pool = items["messages"]
        whole = next(index for index in range(len(pool) + 1) if index not in pool)
        sample["message_pool"] = [pool[index] for index in range(whole)]
        sample["events"] = list(items["events"].values())
        sample["attachments"] = {str(index): text for index, text in items["attachments"].items()}


def _order(match: re.Match[str]) -> tuple[str, int]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), match[1]), int(match[2])
