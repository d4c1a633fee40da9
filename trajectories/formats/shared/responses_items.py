"""Parses single items of OpenAI's Responses API, as Codex and saved requests list them."""

from typing import Any

from trajectories.events import Call, Reply
from trajectories.formats.shared import coerce, openai_shapes
from trajectories.formats.shared.calls import tool_call


def kind_of(item: dict[str, Any]) -> str:
    return coerce.string(item.get("type")) or ""


def is_call(item: dict[str, Any]) -> bool:
    return kind_of(item).endswith("_call")


def is_output(item: dict[str, Any]) -> bool:
    return kind_of(item).endswith("_call_output") or kind_of(item) == "tool_search_output"


def is_from_model(item: dict[str, Any]) -> bool:
    return item.get("role") == "assistant" or kind_of(item) == "reasoning" or is_call(item)


def call_id(item: dict[str, Any]) -> str:
    return coerce.string(item.get("call_id")) or coerce.string(item.get("id")) or ""


def reply(items: list[dict[str, Any]]) -> Reply:
    """Build a reply from consecutive items of the model."""
    texts = (coerce.text(item.get("content")) for item in items if item.get("role") == "assistant")
    thoughts = (coerce.text(i.get("summary") or i.get("content")) for i in items if kind_of(i) == "reasoning")
    return Reply(
        text="\n".join(filter(None, texts)),
        reasoning="\n".join(filter(None, thoughts)),
        calls=[_call(item) for item in items if is_call(item)],
    )


def _call(item: dict[str, Any]) -> Call:
    if kind_of(item) == "function_call":
        return openai_shapes.function_call(call_id(item), item)
    tool = coerce.string(item.get("name")) or kind_of(item).removesuffix("_call")
    return tool_call(call_id(item), tool, item.get("input", item.get("action", item.get("arguments"))))
