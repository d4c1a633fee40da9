"""Reads replies from OpenAI's Responses API."""

from engine.providers.api import Json, RawReply
from engine.providers.calls import RawCall
from engine.providers.failures import ReportedError
from engine.providers.live_text import LiveText
from trajectories.formats.shared import coerce, openai_shapes

_STOP_REASONS = {"max_output_tokens": "max_tokens", "content_filter": "refusal"}


class ResponsesReader:
    def __init__(self, live: LiveText, unreported_limit: int | None) -> None:
        # A reply with `unreported_limit` tokens was cut off, whatever the server says.
        self._live = live
        self._limit = unreported_limit
        self._done_items: list[Json] = []
        self._response: Json | None = None

    def feed(self, event: Json) -> bool:
        delta = coerce.string(event.get("delta")) or ""
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._live.show("text", delta)
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._live.show("reasoning", delta)
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                self._live.show("reasoning", "\n")
            case "response.function_call_arguments.delta":
                self._live.show_arguments((event.get("output_index"), event.get("item_id")), delta)
            case "response.output_item.done":
                self._done_items.append(coerce.mapping(event, "item"))
            case "response.completed":
                self._response = coerce.mapping(event, "response")
            case "response.incomplete":
                self._response = coerce.mapping(event, "response") | {"status": "incomplete"}
            case "response.failed":
                raise ReportedError(coerce.mapping(event, "response", "error"))
            case "error":
                raise ReportedError(event)
        return self._response is not None

    def raw_reply(self) -> RawReply | None:
        if (response := self._response) is None:
            return None
        items = coerce.objects(response.get("output")) or self._done_items
        usage = openai_shapes.usage(coerce.mapping(response, "usage"))
        calls = [_call(item) for item in items if item.get("type") == "function_call"]

        reason = "end_turn"
        if response.get("status") == "incomplete":
            word = coerce.string(coerce.mapping(response, "incomplete_details").get("reason")) or "incomplete"
            reason = _STOP_REASONS.get(word, word)
        elif self._limit and usage and (usage.output_tokens or 0) >= self._limit:
            reason = "max_tokens"
        if reason != "end_turn" and calls and items[-1].get("type") == "function_call":
            calls[-1].cut_off = True
        if any(
            part.get("type") == "refusal" for item in items for part in coerce.objects(item.get("content"))
        ):
            reason = "refusal"

        shown = openai_shapes.responses_reply(items)
        return RawReply(
            stop_reason=reason,
            text=shown.text,
            reasoning=shown.reasoning,
            calls=calls,
            usage=usage,
            model=coerce.string(response.get("model")),
            state=[_stored_item(item) for item in items],
        )


def _call(item: Json) -> RawCall:
    call_id, name, arguments = (
        coerce.string(item.get(key)) or "" for key in ("call_id", "name", "arguments")
    )
    return RawCall(call_id, name, arguments, cut_off=item.get("status") == "incomplete")


def _stored_item(item: Json) -> Json:
    """Return what to store of an item. A call needs only its position and id, since the reply holds it."""
    return {"type": "function_call", "id": item.get("id")} if item.get("type") == "function_call" else item
