"""Keeps the start and the end of an output of any size."""

import codecs

_LONGEST_CHARACTER = 4


class BoundedOutput:
    def __init__(self, limit_bytes: int) -> None:
        self._head_limit = limit_bytes // 2
        self._tail_limit = limit_bytes - self._head_limit
        self._head = bytearray()
        self._tail = bytearray()
        self._total = 0

    def add(self, chunk: bytes) -> None:
        self._total += len(chunk)
        room = self._head_limit - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:][-self._tail_limit :]
        del self._tail[: -self._tail_limit]

    def finish(self) -> tuple[str, int]:
        """Return the text, with a marker where it was cut, and the number of bytes that are missing."""
        if self._total == len(self._head) + len(self._tail):
            return decode(self._head + self._tail), 0
        head, tail = _without_open_character(self._head), _from_first_character(self._tail)
        omitted = self._total - len(head) - len(tail)
        marker = f"[... {omitted:,} of {self._total:,} bytes cut here; redirect to a file to read it all ...]"
        return f"{decode(head)}\n{marker}\n{decode(tail)}", omitted


def decode(data: bytes | bytearray) -> str:
    return data.decode("utf-8", "replace")


def _without_open_character(data: bytearray) -> bytearray:
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    decoder.decode(data[-_LONGEST_CHARACTER:])
    pending, _ = decoder.getstate()
    return data[: len(data) - len(pending)]


def _from_first_character(data: bytearray) -> bytearray:
    start = 0
    while start < min(len(data), _LONGEST_CHARACTER - 1) and data[start] & 0xC0 == 0x80:
        start += 1
    return data[start:]
