"""Parses a command's outcome from mini-swe-agent's templates, which use tags or JSON."""

import re
from typing import Any

from trajectories.core.codec import loads
from trajectories.events import Result
from trajectories.formats.shared import coerce

_PLAIN_SUCCESS = "<returncode>0</returncode>\n<output>"
_TAGGED = re.compile(r"\s*(?:<exception>(.*?)</exception>\s*)?<returncode>(-?\d{1,9})</returncode>\s*", re.S)
_AS_JSON = re.compile(r'\s*\{\r?\n\s*"returncode": ')
_ELIDED = re.compile(r'(?:<elided_chars>\s*|"elided_chars": )(\d{1,15})')
_TIMED_OUT_IN_V1 = re.compile(r"The last command .*? timed out and has been killed", re.S)


def content_of(message: dict[str, Any]) -> str:
    return coerce.text(message.get("content", message.get("output")))


def is_observation(message: dict[str, Any]) -> bool:
    if message.get("role") not in ("user", "tool") and message.get("type") != "function_call_output":
        return False
    if "extra" in message and "returncode" in coerce.mapping(message["extra"]):
        return True
    content = content_of(message)
    return content.startswith(_PLAIN_SUCCESS) or any(
        shape.match(content) for shape in (_TAGGED, _AS_JSON, _TIMED_OUT_IN_V1)
    )


def is_placeholder(extra: dict[str, Any]) -> bool:
    """Check for the entry that the interactive agent logs for a refused call or the submitting call."""
    return extra.get("exception_info") == "action was not executed"


def parse(call_id: str, message: dict[str, Any], extra: dict[str, Any]) -> Result:
    content, output = content_of(message), extra.get("raw_output")
    succeeded = content.startswith(_PLAIN_SUCCESS) and not (
        extra.get("returncode") or extra.get("exception_info")
    )
    if succeeded and not extra and content.endswith("</output>"):  # version 1 has only the template
        output = content[len(_PLAIN_SUCCESS) : -len("</output>")].removeprefix("\n")
    if succeeded and isinstance(output, str):
        # Most results: nothing was cut and nothing went wrong, so the template has no more to tell.
        return Result(call_id=call_id, output=output, exit_code=0, at=coerce.amount(extra.get("timestamp")))
    result, exception = _as_shown(call_id, content)
    result.at = coerce.amount(extra.get("timestamp"))
    if "returncode" in extra:
        result.exit_code = coerce.integer(extra["returncode"])
    if isinstance(extra.get("raw_output"), str):
        result.output, result.unseen_chars, result.omitted_bytes = (
            extra["raw_output"],
            result.omitted_bytes,
            0,
        )
    if exception := coerce.string(extra.get("exception_info")) or exception:
        result.output += exception if result.output[-1:] in ("", "\n") else f"\n{exception}"
        kind = coerce.string(extra.get("exception_type"))
        result.is_error, result.timed_out = True, "Timeout" in kind if kind else "timed out" in exception
        if result.exit_code == -1:  # stands for "none"
            result.exit_code = None
    return result


def _as_shown(call_id: str, content: str) -> tuple[Result, str | None]:
    """Return the result as the model saw it, and the exception that the harness reported with it."""
    result = Result(call_id=call_id, output=content)
    if opening := _TAGGED.match(content):
        result.exit_code, body = int(opening[2]), content[opening.end() :]
        head = None if body.startswith("<output>") else _between("<output_head>", "\n</output_head>", body)
        if head is not None and (elided := _ELIDED.search(body)):
            _set_elided(result, head, int(elided[1]), _between("<output_tail>", "\n</output_tail>", body))
        else:
            whole = _between("<output>", "</output>", body) if body.startswith("<output>") else None
            result.output = body if whole is None else whole
        return result, opening[1]
    if _AS_JSON.match(content) and (fields := _json_object(content)):
        result.exit_code = coerce.integer(fields.get("returncode"))
        if count := coerce.count(fields.get("elided_chars")):
            head, tail = coerce.text(fields.get("output_head")), coerce.text(fields.get("output_tail"))
            _set_elided(result, head, count, tail)
        else:
            result.output = coerce.text(fields.get("output", fields.get("output_head", content)))
            result.output += coerce.text(fields.get("output_tail"))
        return result, coerce.string(fields.get("exception_info"))
    if notice := _TIMED_OUT_IN_V1.match(content):
        printed = _between("<output>", "\n</output>", content[notice.end() :])
        result.output, result.timed_out = content if printed is None else printed, True
    return result, None


def _between(opener: str, closer: str, text: str) -> str | None:
    """Return the text between two tags. It goes up to the last closer, since output may contain the tag."""
    inside, found, _ = text.partition(opener)[2].rpartition(closer)
    return inside.removeprefix("\n") if found else None


def _set_elided(result: Result, head: str, count: int, tail: str | None) -> None:
    result.output = f"{head}\n[{count} characters elided]\n{tail or ''}"
    result.omitted_bytes = count


def _json_object(content: str) -> dict[str, Any]:
    try:
        return coerce.mapping(loads(content))
    except ValueError:
        return {}
