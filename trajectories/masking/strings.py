"""Transform every string in an event, a plain value or a line of JSON."""

import json
import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

Change = Callable[[str, str], str]  # of a string, given the name of its field

_STRING = re.compile(rb'("(?:[^"\\]++|\\.)*+")(\s*+:\s*+)?', re.DOTALL)


def map_strings(value: Any, change: Change, name: str = "") -> Any:
    """Return a copy with each string changed, the keys of objects too."""
    if isinstance(value, str):
        return change(value, name)
    if isinstance(value, Struct):
        return replace(value, **{key: map_strings(item, change, key) for key, item in asdict(value).items()})
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    if isinstance(value, tuple):
        return tuple(map_strings(item, change) for item in value)
    if isinstance(value, dict):
        changed: dict[Any, Any] = {}
        for key, item in value.items():
            new_key = map_strings(key, change)
            if new_key in changed:  # two secrets have one mark
                new_key = f"{new_key} {len(changed) + 1}"
            changed[new_key] = map_strings(item, change, str(key))
        return changed
    return value


def map_json_strings(line: bytes, change: Change) -> bytes:
    """Rewrite only the strings that change. Parsing the line would hide a repeated key's first value."""
    name, value_at = "", -1

    def rewritten(match: re.Match[bytes]) -> bytes:
        nonlocal name, value_at
        text = json.loads(match[1].decode(errors="replace"), strict=False)
        changed = change(text, name if match.start() == value_at else "")
        if match[2]:
            name, value_at = text, match.end()
        if changed == text:
            return match[0]
        # A lone surrogate has no UTF-8 form, and this escape of it is JSON's too.
        return json.dumps(changed, ensure_ascii=False).encode(errors="backslashreplace") + (match[2] or b"")

    return _STRING.sub(rewritten, line)
