"""Extracts a tool's output from the wrapping that each version of Codex puts around it."""

import re
from typing import Any

from trajectories.core.codec import loads
from trajectories.events import Result
from trajectories.formats.shared import coerce, responses_items

_OPENINGS = ("Command: ", "Chunk ID: ", "Exit code: ", "Wall time: ")
_HEADER = re.compile(
    r"^(?:Exit code: (?P<code>-?\d{1,9})\n)?Wall time: (?P<seconds>\d{1,9}(?:\.\d+)?) seconds\n"
    r"(?:Process exited with code (?P<exited>-?\d{1,9})\n|(?P<running>Process running .*\n))?"
    r"(?:.*\n){0,2}?Output:\n?",
    re.M,
)
_FAILURES = (
    *("apply_patch verification failed", "patch rejected", "exec command rejected", "exec_command failed"),
    *("write_stdin failed", "failed to parse function arguments", "failed in sandbox", "execution error"),
    *("unsupported call", "aborted"),
)


def result(item: dict[str, Any], ending: dict[str, Any]) -> Result:
    """Build a call's result. `ending` is the event that reported the call's end, if there is one."""
    output = item.get("output", item.get("tools"))
    wrapped = coerce.mapping(output)
    text = coerce.text(wrapped.get("content", output))
    found = Result(call_id=responses_items.call_id(item), output=text)
    if text.startswith(_OPENINGS) and (header := _HEADER.search(text)):
        code = header["code"] or header["exited"]
        found.output = (header["running"] or "") + text[header.end() :]
        found.exit_code, found.duration_s = int(code) if code else None, float(header["seconds"])
        if header["running"]:
            return found
    elif encoded := _encoded(text):
        found.output = coerce.text(encoded["output"])
        found.exit_code = coerce.integer(encoded["metadata"].get("exit_code"))
        found.duration_s = coerce.amount(encoded["metadata"].get("duration_seconds"))
    if found.exit_code is None:
        found.exit_code = coerce.integer(ending.get("exit_code"))
    if found.exit_code is None:
        flagged = wrapped.get("success") is False or ending.get("success") is False
        found.is_error = flagged or text.startswith(_FAILURES) or "Err" in coerce.mapping(ending, "result")
    found.timed_out = found.exit_code != 0 and found.output.startswith("command timed out")
    return found


def _encoded(text: str) -> dict[str, Any] | None:
    if not text.startswith("{") or '"metadata"' not in text:
        return None
    try:
        value = coerce.mapping(loads(text))
    except ValueError:
        return None
    return value if "output" in value and coerce.mapping(value, "metadata") else None
