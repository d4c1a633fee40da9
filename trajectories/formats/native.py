"""The product's own run files, read from disk on demand."""

from collections.abc import Generator, Iterator
from contextlib import closing
from io import BytesIO
from typing import Any

from trajectories.codec import EVENT_TYPES, decode_event, encode_event, loads
from trajectories.events import FORMAT_NAME, FORMAT_VERSION, End, Event, Header, Reply, new_header
from trajectories.formats.jsonl import LineReader, decode_line
from trajectories.formats.logfile import LogFile, without_padding
from trajectories.formats.translation import opening_hash
from trajectories.model import Problem
from trajectories.run import Run

_OPENING = b'{"type":"run"'
_HEADER_SEARCH_LINES = 12
_MESSAGE = b'{"type":"message",'
_IMAGE = b',"images":[{"name":'


class NativeFormat:
    name = "native"

    def recognises(self, log: LogFile) -> bool:
        if log.head.startswith(_OPENING) and FORMAT_NAME.encode() in log.head[:200]:
            return True
        if log.is_indented:
            return False
        # The header may be the damaged line, and an image may fill the rest of what is looked at.
        if any(line.startswith(_MESSAGE) and _IMAGE in line for line in BytesIO(log.head)):
            return True
        return any(
            record.get("format") == FORMAT_NAME
            or (record["type"] in ("reply", "result") and record.keys() & {"turn", "calls", "call_id"})
            for record in log.first_records
            if isinstance(record.get("type"), str) and record["type"] in EVENT_TYPES
        )

    def read(self, log: LogFile) -> Iterator[Run]:
        header = _find_header(log)
        if header.version > FORMAT_VERSION:
            message = f"written in format {header.version}; upgrade clinsec-tui to see all of it"
            log.problems.append(log.problem(None, message))
        yield Run(log.path, self.name, header, NativeSource(log))


def _find_header(log: LogFile) -> Header:
    for _, line in zip(range(_HEADER_SEARCH_LINES), log.lines(), strict=False):
        event, _fault = decode_line(line, decode_event)
        if isinstance(event, Header):
            return event
        if isinstance(event, Reply):
            break
    log.problems.append(log.problem(None, "the header is missing, and with it the model and the reference"))
    # A private run is known by its file's mode too.
    return new_header(opening_hash(log.first_records[:3]), private=not log.path.stat().st_mode & 0o077)


class NativeSource:
    def __init__(self, log: LogFile) -> None:
        self._log = log
        self._reader: LineReader[Event] = LineReader(log, decode_event)
        self._begun = False
        self._next_run: int | None = None

    def unread(self) -> Generator[tuple[int, Event | Problem], None, None]:
        if self._next_run is not None:
            return
        with closing(self._reader.unread()) as items:
            for position, item in items:
                if self._begun and isinstance(item, Header):
                    # Files joined with cat: reading on would add one run's figures to another's.
                    self._next_run = position
                    advice = "another run starts here and was not read; give each run its own file"
                    yield position, self._log.problem(self._reader.last_line, advice)
                    return
                self._begun = self._begun or isinstance(item, Reply | End)
                yield position, item

    def _until(self, stop: int | None) -> int:
        return (self._next_run or self._reader.position) if stop is None else stop

    def events(self, start: int, stop: int | None) -> Iterator[Event]:
        for line in self._log.lines(start, self._until(stop)):
            event, _fault = decode_line(line, decode_event)
            if event is not None:
                yield event

    def records(self, start: int, stop: int | None) -> list[Any]:
        records = []
        for line in self._log.lines(start, self._until(stop)):
            record, fault = decode_line(line, loads)
            if record is not None or fault:
                records.append((line.data or b"").decode(errors="replace") if record is None else record)
        return records

    def cut_off(self) -> Problem | None:
        return self._reader.cut_off

    def keep_open(self) -> None:
        self._log.keep_open()

    def sound_lines(self) -> Iterator[bytes]:
        """Every undamaged line as it stands, so that what this version doesn't know survives a copy."""
        for line in self._log.lines(0, self._until(None)):
            event, fault = decode_line(line, decode_event)
            data = without_padding(line.data or b"")
            if data and (event is not None or not fault):
                yield data + b"\n"


def native_lines(run: Run) -> Iterator[bytes]:
    """Any run as a native file."""
    run.read()
    events = run.source.events(0, None)
    if not isinstance(next(events, None), Header):
        yield encode_event(run.header)
    if isinstance(run.source, NativeSource):
        yield from run.source.sound_lines()
    else:
        yield from map(encode_event, run.source.events(0, None))
