"""Reads replies from Anthropic's Messages API."""

import json

from engine.providers.api import Json, RawReply
from engine.providers.calls import RawCall
from engine.providers.live_text import LiveText
from trajectories.formats.shared import anthropic_shapes, coerce

_STOP_REASONS = {"stop_sequence": "end_turn", "model_context_window_exceeded": "context_overflow"}
_SHOWN_AS = {"text": "text", "thinking": "reasoning"}


class MessagesReader:
    def __init__(self, live: LiveText) -> None:
        self._live = live
        self._blocks: dict[int | None, Json] = {}
        self._usage: Json = {}
        self._ending: Json = {}
        self._model: str | None = None
        self._stopped = False

    def feed(self, event: Json) -> bool:
        index = coerce.integer(event.get("index"))
        match event.get("type"):
            case "message_start":
                self._model = coerce.string(coerce.mapping(event, "message").get("model"))
                # The output count at the start is a placeholder.
                self._usage = coerce.mapping(event, "message", "usage") | {"output_tokens": None}
            case "content_block_start":
                block = self._blocks[index] = coerce.mapping(event, "content_block")
                for field, kind in _SHOWN_AS.items():
                    self._live.show(kind, block.get(field))
            case "content_block_delta":
                self._extend(index, coerce.mapping(event, "delta"))
            case "message_delta":
                self._ending |= _without_nulls(coerce.mapping(event, "delta"))
                self._usage |= _without_nulls(coerce.mapping(event, "usage"))  # running totals
            case "message_stop":
                self._stopped = True
        return self._stopped

    def _extend(self, index: int | None, delta: Json) -> None:
        block = self._blocks.setdefault(index, {"type": "text"})
        for field in ("text", "thinking", "signature", "partial_json"):
            if chunk := coerce.string(delta.get(field)):
                block[field] = _string(block, field) + chunk
                if field == "partial_json":
                    self._live.show_arguments(index, chunk)
                elif field in _SHOWN_AS:
                    self._live.show(_SHOWN_AS[field], chunk)

    def raw_reply(self) -> RawReply | None:
        reason = coerce.string(self._ending.get("stop_reason"))
        if not self._stopped or reason is None:
            return None
        reason = _STOP_REASONS.get(reason, reason)
        blocks = list(self._blocks.values())
        calls = [_call(block) for block in blocks if block.get("type") == "tool_use"]
        if reason in ("max_tokens", "context_overflow") and calls and blocks[-1].get("type") == "tool_use":
            calls[-1].cut_off = True
        details = coerce.mapping(self._ending, "stop_details")
        grounds = filter(None, (_string(details, "category"), _string(details, "explanation")))
        # A call's place is enough, since the reply holds the call itself.
        layout = [{"type": "tool_use"} if block.get("type") == "tool_use" else block for block in blocks]
        return RawReply(
            stop_reason=reason,
            text="".join(_string(block, "text") for block in blocks),
            reasoning="\n".join(filter(None, (_string(block, "thinking") for block in blocks))),
            calls=calls,
            usage=anthropic_shapes.usage(self._usage),
            model=self._model,
            state=None if reason in ("refusal", "schema_enforcement_failed") else layout,
            refusal=": ".join(grounds) if reason == "refusal" else "",
        )


def _call(block: Json) -> RawCall:
    arguments = _string(block, "partial_json") or json.dumps(block.get("input", {}))
    return RawCall(_string(block, "id"), _string(block, "name"), arguments)


def _string(record: Json, name: str) -> str:
    return coerce.string(record.get(name)) or ""


def _without_nulls(record: Json) -> Json:
    return {name: value for name, value in record.items() if value is not None}
