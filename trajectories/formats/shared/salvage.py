"""Reading what is left of a damaged JSON document."""

import json
import re
from typing import Any

from trajectories.core.codec import TooDeepError, check_nesting
from trajectories.util.limits import MAX_MENDED_PLACES

Faults = list[tuple[int, str]]

REST_SKIPPED = "the JSON has ended; the rest of the file was skipped"

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)
_CLOSERS = {"{": "}", "[": "]"}
_INDENT = re.compile(r'\n([ \t]+)["\[\]{}]')
_DANGLING_COMMA = re.compile(r",(?=[ \t\r]*\n\s*[\]}])")


def salvage(data: bytes) -> tuple[Any, Faults]:
    """The value, or None, and the lines at fault, each with what was done about it. Raises TooDeepError."""
    try:
        value, faults = _salvage(data)
    except RecursionError:
        raise TooDeepError from None
    check_nesting(value)
    return value, faults


def _salvage(data: bytes) -> tuple[Any, Faults]:
    whole = data.decode("utf-8", "replace")
    text = whole.rstrip("\0 \r\n\t")
    faults: Faults = []
    try:
        while True:
            try:
                value = json.loads(text)
            except json.JSONDecodeError as error:
                if error.msg == "Extra data":
                    faults.append((error.lineno, REST_SKIPPED))
                    return json.loads(text[: error.pos]), faults
                mended = _mend(text, error.pos) if len(faults) < MAX_MENDED_PLACES else None
                if mended is None:
                    faults.append((error.lineno, "the JSON is cut off or damaged; what precedes it was read"))
                    return json.loads(_closed(text[: error.pos])), faults
                text, cost = mended
                faults.append((error.lineno, cost))
            else:
                if whole.rstrip().endswith("\0"):
                    last = whole.count("\n", 0, whole.rindex("\0")) + 1
                    faults.append((last, "NUL bytes; skipped"))
                return value, faults
    except ValueError:
        return None, faults


def _mend(text: str, at: int) -> tuple[str, str] | None:
    """Blank the line at fault or, if that breaks the nesting, its record. Line numbers stay as they are."""
    comma = text.rfind(",", 0, at + 1)
    if (dangling := _DANGLING_COMMA.match(text, max(0, comma))) and not text[comma + 1 : at].strip():
        return text[:comma] + text[dangling.end() :], "a comma too many; skipped"
    start, stop = text.rfind("\n", 0, at) + 1, text.find("\n", at)
    indent = min(_INDENT.findall(text), key=len, default="")
    span = _record_around(text, start, text.lstrip()[:1], indent) if indent and stop != -1 else None
    if span is None:
        return None
    first, last = span
    mended = _DANGLING_COMMA.sub("", text[first:start] + text[stop:last])
    # Members without the line that opens them would pass for members of the root.
    headless = mended.lstrip("\r\n").startswith(indent * 2) and mended.lstrip().startswith('"')
    if not headless and _is_sound(mended):
        return _splice(text, first, last, mended), "not valid JSON; skipped"
    above, lost = text.count("\n", 0, first), text.count("\n", first, last)
    cost = f"not valid JSON; lines {above + 1} to {above + lost} were skipped"
    return _splice(text, first, last, "\n" * lost), cost


def _record_around(text: str, line: int, root: str, indent: str) -> tuple[int, int] | None:
    """By indentation: a member of the root object, or an object in a list that is, or is under, the root."""
    depth = indent if root == "[" else indent * 2
    first = 0
    for edge in re.finditer(rf'^(?:{depth}\{{|{indent}["\]]|[\]}}])', text, re.MULTILINE):
        if edge.start() > line:
            break
        first = edge.start()
    else:
        return None
    # Between two records, or at the brace that opens one, the record before is whole.
    if text.startswith(depth + "{", first):
        closer = re.compile(rf"^{depth}\}},?[ \t\r]*\n", re.MULTILINE).search(text, first, line)
        first = closer.end() if closer else first
    elif not first or text[first : text.find("\n", first)].rstrip().endswith(("[", "],")):
        first = text.find("\n", first or text.index(root)) + 1
    return (first, edge.start()) if first <= line else None


def _is_sound(span: str) -> bool:
    body = span.strip().removesuffix(",")
    try:
        json.loads(f"{{{body}}}" if body.startswith('"') else f"[{body}]", object_pairs_hook=_no_key_twice)
    except ValueError:
        return False
    return True


def _no_key_twice(pairs: list[tuple[str, Any]]) -> None:
    # Damage that spans lines can join the start of one record to the end of another.
    if len(dict(pairs)) < len(pairs):
        raise ValueError("two records run together")


def _splice(text: str, first: int, last: int, span: str) -> str:
    before, after = text[:first] + span, text[last:]
    kept = before.rstrip()
    if kept.endswith(",") and after.lstrip()[:1] in ("]", "}"):
        before = kept[:-1] + before[len(kept) :]
    return before + after


def _closed(text: str) -> str:
    """Cut after the last array or object that closed, and close those around it."""
    expected: list[str] = []
    cut, still_open = 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        mark = text[token.start()]
        if mark in _CLOSERS:
            expected.append(_CLOSERS[mark])
        elif mark != '"' and expected:
            expected.pop()
            cut, still_open = token.end(), len(expected)
    return text[:cut] + "".join(reversed(expected[:still_open]))
