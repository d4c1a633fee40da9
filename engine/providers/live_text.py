"""Shows a reply while it is being written."""

import json
import re
from collections.abc import Callable
from typing import Any

from engine.providers.endpoint import REDACTED, SHORTEST_REAL_KEY

_COMMAND_OPENS = re.compile(r'"command"\s*:\s*"')
# As much of a JSON string as can be decoded: no half of an escape, or of a surrogate pair.
_DECODABLE = re.compile(
    r'(?:[^"\\]+|\\["\\/bfnrt]|\\u(?!d[89ab])[0-9a-f]{4}|\\ud[89ab][0-9a-f]{2}\\u[0-9a-f]{4})*+',
    re.IGNORECASE,
)


class LiveText:
    def __init__(self, on_text: Callable[[str, str], None], key: str = "") -> None:
        self._on_text = on_text
        self._key = key if len(key) >= SHORTEST_REAL_KEY else ""
        self._held: dict[str, str] = {}  # by kind: an ending that may be the start of the key
        self._undecoded: dict[object, str] = {}
        self._in_command: set[object] = set()
        self._last_call: object = None

    def show(self, kind: str, chunk: Any) -> None:
        if isinstance(chunk, str) and chunk:
            text = self._held.pop(kind, "") + chunk
            if key := self._key:
                text = text.replace(key, REDACTED)
                starts = range(max(0, len(text) - len(key)), len(text))
                cut = next((start for start in starts if key.startswith(text[start:])), len(text))
                text, self._held[kind] = text[:cut], text[cut:]
            if text:
                self._on_text(kind, text)

    def finish(self) -> None:
        """Show the text that was held back.

        The reply is complete, so that text was not the start of the key.
        """
        for kind, text in self._held.items():
            if text:
                self._on_text(kind, text)

    def show_arguments(self, call: object, chunk: str) -> None:
        """Show the command in a call's JSON arguments as plain text. Each call starts a new line."""
        call = str(call)
        pending = self._undecoded.get(call, "") + chunk
        if call not in self._in_command and (opening := _COMMAND_OPENS.search(pending)):
            self._in_command.add(call)
            pending = pending[opening.end() :]
        if call in self._in_command and (ready := _DECODABLE.match(pending)) and ready[0]:
            pending = pending[ready.end() :]
            try:
                text = json.loads(f'"{ready[0]}"', strict=False)
            except ValueError:
                text = ready[0]
            self.show("command", text if self._last_call in (None, call) else f"\n{text}")
            self._last_call = call
        self._undecoded[call] = pending
