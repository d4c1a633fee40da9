"""Reads replies from Chat Completions servers, allowing for the quirks of each."""

import json

from engine.providers.api import Json, RawReply, without_unset
from engine.providers.calls import RawCall
from engine.providers.failures import ReportedError
from engine.providers.live_text import LiveText
from trajectories.formats.shared import coerce, openai_shapes

REASONING_FIELDS = ("reasoning_content", "reasoning")
_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "function_call": "tool_use",
    "length": "max_tokens",
    "model_length": "context_overflow",
    "content_filter": "refusal",
}
_FAILURES = ("error", "abort", "insufficient_system_resource")


class ChatReader:
    def __init__(self, live: LiveText) -> None:
        self._live = live
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field: str | None = None
        self._calls: list[RawCall] = []
        self._call_at: dict[int | None, RawCall] = {}
        self._refused = False
        self._finish_reason: str | None = None
        self._usage: Json = {}
        self._model: str | None = None

    def feed(self, event: Json) -> bool:
        self._model = coerce.string(event.get("model")) or self._model
        self._usage = coerce.mapping(event, "usage") or self._usage
        for choice in coerce.objects(event.get("choices"))[:1]:
            self._extend(coerce.mapping(choice, "delta"))
            reason = coerce.string(choice.get("finish_reason"))
            if reason in _FAILURES:
                raise ReportedError(choice.get("error") or f"the reply finished with {reason!r}")
            self._finish_reason = reason or self._finish_reason
        # The usage may follow the finish reason, and the SDK ends the stream at [DONE].
        return False

    def _extend(self, delta: Json) -> None:
        for field in REASONING_FIELDS:
            if chunk := coerce.string(delta.get(field)):
                self._reasoning_field = field
                self._reasoning.append(chunk)
                self._live.show("reasoning", chunk)
                break  # some servers send it under both names
        self._refused = self._refused or bool(delta.get("refusal"))
        if chunk := coerce.text(delta.get("content") or delta.get("refusal")):
            self._text.append(chunk)
            self._live.show("text", chunk)
        for piece in coerce.objects(delta.get("tool_calls")):
            self._extend_call(piece)
        if obsolete := coerce.mapping(delta, "function_call"):
            self._extend_call({"function": obsolete})

    def _extend_call(self, piece: Json) -> None:
        function, index = coerce.mapping(piece, "function"), coerce.integer(piece.get("index"))
        call_id, name = coerce.string(piece.get("id")), coerce.string(function.get("name"))
        call = self._call_at.get(index)
        # Some servers give every call the same index, or none.
        if call is None or (name and call.tool and (call_id != call.id if call_id else index is None)):
            call = self._call_at[index] = RawCall()
            self._calls.append(call)
        call.id, call.tool = call.id or call_id or "", call.tool or name or ""
        if (arguments := function.get("arguments")) is not None:
            chunk = arguments if isinstance(arguments, str) else json.dumps(arguments)
            call.arguments += chunk
            self._live.show_arguments(id(call), chunk)

    def raw_reply(self) -> RawReply | None:
        if self._finish_reason is None:
            return None
        reason = "refusal" if self._refused else _STOP_REASONS.get(self._finish_reason, self._finish_reason)
        if reason in ("max_tokens", "context_overflow") and self._calls:
            self._calls[-1].cut_off = True
        return RawReply(
            stop_reason=reason,
            text="".join(self._text),
            reasoning="".join(self._reasoning),
            calls=self._calls,
            usage=openai_shapes.usage(self._usage),
            model=self._model,
            state=without_unset(reasoning_field=self._reasoning_field),
        )
