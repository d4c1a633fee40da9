"""A transcript reduced to four bytes a passage: enough to tell whether one is the beginning of another."""

import json
from zlib import crc32

from msgspec import Struct

from trajectories.events import Call, Event, Message, Reply, Result

DIGEST_BYTES = 4


class Fingerprint(Struct, array_like=True, frozen=True, gc=False):
    """Three lists of digests, since a growing log adds to each in order, but not to all three in turn.

    Labels store a hash of these, so what goes into them is part of the label format.
    """

    said: bytes = b""  # the prompts, then the model's reasoning, text and calls
    results: bytes = b""
    messages: bytes = b""  # those after the first reply

    @property
    def parts(self) -> tuple[bytes, bytes, bytes]:
        return self.said, self.results, self.messages

    def begins_with(self, other: "Fingerprint") -> bool:
        return all(map(bytes.startswith, self.parts, other.parts))

    def lengths(self) -> tuple[int, int, int]:
        said, results, messages = (len(part) // DIGEST_BYTES for part in self.parts)
        return said, results, messages

    def sha256(self) -> str:
        from hashlib import sha256

        return sha256(b"%d %d %d " % self.lengths() + b"".join(self.parts)).hexdigest()[:32]

    def digests(self) -> list[str]:
        return b"".join(self.parts).hex(" ", DIGEST_BYTES).split()

    def last_said(self) -> str:
        return self.said[-DIGEST_BYTES:].hex()


class FingerprintBuilder:
    """Leaves out times, usage, ids, notices and subagents, which differ between copies of one run."""

    def __init__(self) -> None:
        self._said, self._results, self._messages = bytearray(), bytearray(), bytearray()
        self._replied = False

    def add(self, event: Event) -> None:
        if type(event) is Reply:
            self._replied = True
            for text in (event.reasoning, event.text):
                if text:
                    self._said += _digest(text)
            for call in event.calls:
                self._said += _digest(_call_text(call))
        elif type(event) is Result:
            self._results += _digest(event.output)
        elif type(event) is Message:
            (self._messages if self._replied else self._said).extend(_digest(event.text))

    def fingerprint(self) -> Fingerprint:
        return Fingerprint(bytes(self._said), bytes(self._results), bytes(self._messages))


def _call_text(call: Call) -> str:
    if call.command is not None:
        return call.command
    return f"{call.tool} {json.dumps(call.arguments or {}, sort_keys=True, default=str)}"


def _digest(text: str) -> bytes:
    # A lone surrogate counts as one replaced character, whichever it was.
    return crc32(text.encode(errors="replace")).to_bytes(DIGEST_BYTES)
