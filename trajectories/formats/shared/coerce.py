"""Takes typed values out of JSON that may hold anything. A value of the wrong type counts as absent."""

import json
from datetime import UTC, datetime
from typing import Any

_NUMBERS = (int, float)  # and not bool


def mapping(value: Any, *keys: str) -> dict[str, Any]:
    """Return the object at the end of a path of keys, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def integer(value: Any) -> int | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and abs(value) <= 2**53 else None


def count(value: Any) -> int | None:
    if type(value) is int:
        return value if 0 <= value <= 2**53 else None
    return count(int(value)) if type(value) is float and value.is_integer() else None


def amount(value: Any) -> float | None:
    return float(value) if type(value) in _NUMBERS and 0 <= value <= 1e15 else None


def text(content: Any) -> str:
    """Return the text of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    parts = content if isinstance(content, list) else [content]
    return "\n".join(filter(None, map(_part_text, parts)))


def _part_text(part: Any) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, dict):
        for key in ("text", "refusal"):
            if isinstance(part.get(key), str):
                return str(part[key])
        if isinstance(part.get("type"), str):
            return f"[{part['type']}]"
    return json.dumps(part, ensure_ascii=False)


def unix_time(value: Any) -> float | None:
    """Convert an ISO 8601 time, which is taken as UTC if it names no zone."""
    try:
        moment = datetime.fromisoformat(value)
        return amount((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    except (TypeError, ValueError, OverflowError):
        return None
