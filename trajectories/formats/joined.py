"""Reads JSON documents that were joined into one file, as by `cat` or `jq -c`, each as its own file."""

import json
import re
from collections.abc import Iterator
from contextlib import closing

from trajectories.core.run import Run
from trajectories.formats import format_of, read_with
from trajectories.formats.shared.logfile import REST_SKIPPED, LogFile
from trajectories.util.errors import LogError
from trajectories.util.limits import MAX_DOCUMENT_BYTES

_GAP = re.compile(r"[\s\ufeff]*")
# The other formats read a document on each line themselves.
_ONE_A_FILE = ("mini-swe-agent", "swe-agent", "inspect", "pilot")
_MARKS = (
    b'"mini_version"',
    b'"trajectory_format"',
    b'"exit_status"',
    b'"observation"',
    b'"eval"',
    b'"submission',
)


class JoinedFormat:
    name = "joined"

    def recognises(self, log: LogFile) -> bool:
        if log.is_part:
            return False
        if log.document is not None and all(problem.message != REST_SKIPPED for problem in log.problems):
            return False
        if log.head.lstrip()[:1] not in (b"{", b"["):
            return False
        with closing(log.lines()) as lines:
            first = LogFile(log.path, data=next(lines).data or b"")
        if first.only_line is not None:
            return any(mark in first.head for mark in _MARKS) and _name(first) in _ONE_A_FILE
        parts = _documents(log)
        return (
            log.document is not None
            and bool(_name(next(parts)[1]))
            and bool(_name(next(parts, (0, first))[1]))
        )

    def read(self, log: LogFile) -> Iterator[Run]:
        runs: list[Run] = []
        for line, part in _documents(log):
            part.companions = log.companions
            if (found := format_of(part)) is not None:
                yield from runs
                runs = list(read_with(found, part))
            elif runs:
                runs[-1].note(log.problem(line, "not an agent log that can be read; skipped"))
        yield from runs


def _name(part: LogFile) -> str | None:
    found = format_of(part)
    return found.name if found else None


def _documents(log: LogFile) -> Iterator[tuple[int, LogFile]]:
    """Yield each document with its first line's number. A damaged one ends where a line opens the next."""
    with log.open() as file:
        file.seek(0)
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise LogError(f"JSON documents over the limit of {MAX_DOCUMENT_BYTES // 2**20:,} MiB in all")
    text, decoder, line, stop = data.decode(errors="replace"), json.JSONDecoder(), 1, 0
    while (gap := _GAP.match(text, stop)) and (start := gap.end()) < len(text):
        line += text.count("\n", stop, start)
        try:
            stop = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            stop = text.find("\n{", start) + 1 or len(text)
        yield line, LogFile(log.path, data=text[start:stop].encode())
        line += text.count("\n", start, stop)
