"""Translates Inspect's messages, tool events and usage into this program's events."""

from typing import Any

from trajectories.core.codec import loads
from trajectories.events import Call, Reply, Result, Usage
from trajectories.formats.inspect_ai.sample import Record
from trajectories.formats.shared import coerce
from trajectories.formats.shared.calls import tool_call

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "model_length": "context_overflow",
    "content_filter": "refusal",
    "unknown": None,
}


def usage(record: Record) -> Usage | None:
    given, output = coerce.count(record.get("input_tokens")), coerce.count(record.get("output_tokens"))
    read = coerce.count(record.get("input_tokens_cache_read"))
    written = coerce.count(record.get("input_tokens_cache_write"))
    cached, cost = (read or 0) + (written or 0), coerce.amount(record.get("total_cost"))
    if not (given or output or cached):
        return Usage(cost_usd=cost) if cost else None
    # Some versions count the cache inside input_tokens, and only the total tells.
    if given is not None and (coerce.count(record.get("total_tokens")) or 0) >= given + cached + (
        output or 0
    ):
        given = coerce.count(given + cached)
    return Usage(
        input_tokens=given,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=coerce.count(record.get("reasoning_tokens")),
        cost_usd=cost,
    )


def stop_reason(output: Record) -> str | None:
    word = coerce.string(next(iter(coerce.objects(output.get("choices"))), {}).get("stop_reason"))
    return _STOP_REASONS.get(word or "unknown", word)


def reply(message: Record) -> tuple[Reply, list[Result]]:
    """Return a message's reply, and the results of provider-run tools, which are parts of the message."""
    content = message.get("content")
    said: list[Any] = []
    thoughts, calls, results = [coerce.string(message.get("reasoning"))], [], []
    parts: list[Any] = content if isinstance(content, list) else [content or ""]
    for part in parts:
        kind = coerce.mapping(part).get("type")
        if kind == "reasoning":
            # Redacted reasoning is ciphertext.
            plain = None if part.get("redacted") else coerce.string(part.get("reasoning"))
            hidden = "[redacted]" if part.get("redacted") else None
            thoughts.append(plain or coerce.string(part.get("summary")) or hidden)
        elif kind == "tool_use":
            calls.append(_server_call(part))
            output = coerce.text(part.get("error") or part.get("result"))
            results.append(Result(call_id=calls[-1].id, output=output, is_error=bool(part.get("error"))))
        else:
            said.append(part)
    calls += map(_call, coerce.objects(message.get("tool_calls")))
    reasoning, model = "\n".join(filter(None, thoughts)), coerce.string(message.get("model"))
    return Reply(text=coerce.text(said), reasoning=reasoning, calls=calls, model=model), results


def _call(record: Record) -> Call:
    name = coerce.string(record.get("function")) or ""
    call = tool_call(coerce.string(record.get("id")) or "", name, record.get("arguments"))
    call.error = coerce.string(record.get("parse_error"))
    return call


def _server_call(part: Record) -> Call:
    arguments = part.get("arguments")
    try:
        arguments = loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        arguments = part.get("arguments")
    name = coerce.string(part.get("name")) or coerce.string(part.get("tool_type")) or ""
    return Call(id=coerce.string(part.get("id")) or "", tool=name, arguments=arguments)


def result(call_id: str, message: Record, event: Record) -> Result | None:
    """Build a call's result.

    The message has what the model saw, and the event has the timing. Either may be empty.
    """
    error = message.get("error") or message.get("tool_error") or event.get("error")
    if not message and not error and (not event or event.get("pending") or event.get("failed")):
        return None
    output = coerce.text(message.get("content") if message else event.get("result"))
    error_text = coerce.string(error) or coerce.string(coerce.mapping(error).get("message"))
    sizes = event.get("truncated")
    whole, kept = sizes if isinstance(sizes, list) and len(sizes) == 2 else (0, 0)
    return Result(
        call_id=call_id,
        output="\n".join(filter(None, [output, None if error_text and error_text in output else error_text])),
        is_error=bool(error),
        timed_out=coerce.mapping(error).get("type") == "timeout",
        duration_s=coerce.amount(event.get("working_time")),
        omitted_bytes=max(0, (coerce.count(whole) or 0) - (coerce.count(kept) or 0)),
    )
