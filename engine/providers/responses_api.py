"""Sends requests to OpenAI's Responses API."""

import re
from collections.abc import Sequence
from typing import Any, Literal, get_args

import msgspec
import openai
from openai.types.shared import ReasoningEffort

from engine import registry
from engine.providers import Provider
from engine.providers.api import Json, Reader, without_unset
from engine.providers.conversation import Conversation, Prompt, Turn, data_url
from engine.providers.live_text import LiveText
from engine.providers.openai_base import REASONING_MODEL, OpenAiBase
from engine.providers.remote import RemoteProvider
from engine.providers.responses_reader import ResponsesReader
from engine.spec import RunSpec
from engine.tools import Tool
from trajectories.events import Image
from trajectories.formats.shared.openai_shapes import responses_reply

_EFFORTS = get_args(get_args(ReasoningEffort)[0])
# These reject a request for encrypted reasoning.
_PLAIN_MODEL = re.compile(r"(ft:)?(chatgpt-|gpt-[34]|gpt-.*-chat)")


def open_model(name: str, spec: RunSpec) -> Provider:
    return RemoteProvider(ResponsesApi(name, spec), spec)


class ResponsesApi(OpenAiBase):
    name = "openai-responses"
    call_id_pattern = r"[A-Za-z0-9_-]{1,64}"

    def __init__(self, model: str, spec: RunSpec) -> None:
        if spec.reasoning_effort is not None:
            registry.require_known("reasoning effort", spec.reasoning_effort, _EFFORTS)
        super().__init__("openai", model, spec)
        self._summaries = bool(spec.reasoning_effort or REASONING_MODEL.match(model))

    def request(self, conversation: Conversation, tools: Sequence[Tool], model_info: Json) -> Json:
        return without_unset(
            model=self.model,
            instructions=conversation.system,
            input=[item for part in conversation.parts for item in _items(part)],
            tools=[_tool(tool) for tool in tools],
            store=False,
            include=None if _PLAIN_MODEL.match(self.model) else ["reasoning.encrypted_content"],
            temperature=self._spec.temperature,
            max_output_tokens=self._spec.max_output_tokens,
        )

    def open_stream(self, request: Json) -> Any:
        reasoning = without_unset(
            effort=self._spec.reasoning_effort, summary="auto" if self._summaries else None
        )
        try:
            return self._client.responses.create(**request, **without_unset(reasoning=reasoning), stream=True)
        except openai.BadRequestError as error:
            # Only verified organisations get summaries, and the user didn't ask for them.
            if not self._summaries or error.param != "reasoning.summary":
                raise
        self._summaries = False
        return self.open_stream(request)

    def reader(self, live: LiveText) -> Reader:
        # llama.cpp calls a reply completed even when the limit cut it off.
        return ResponsesReader(live, self._spec.max_output_tokens if self.endpoint.custom else None)


class _Part(msgspec.Struct, omit_defaults=True):
    type: Literal["output_text", "refusal", "summary_text", "reasoning_text"]
    text: str | None = None
    refusal: str | None = None
    annotations: tuple[()] | None = None


class _Item(msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="type"):
    """An item that a run file may put in a request. Other kinds could name files or addresses to load."""

    id: str | None = None


class _Reasoning(_Item, tag="reasoning"):
    summary: list[_Part]
    content: list[_Part] | None = None
    encrypted_content: str | None = None


class _Message(_Item, tag="message"):
    role: Literal["assistant"]
    content: list[_Part]
    status: str | None = None
    phase: str | None = None


class _FunctionCall(_Item, tag="function_call"):
    pass


def _tool(tool: Tool) -> Json:
    # Not strict, so that a model's malformed calls show here as they do on the other APIs.
    described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", **described, "strict": False}


def _content(piece: str | Image) -> Json:
    if isinstance(piece, str):
        return {"type": "input_text", "text": piece}
    return {"type": "input_image", "image_url": data_url(piece), "detail": "auto"}


def _items(part: Prompt | Turn) -> list[Json]:
    if isinstance(part, Prompt):
        return [{"role": "user", "content": part.plain or [_content(piece) for piece in part.pieces]}]
    calls = [
        {"type": "function_call", "call_id": e.id, "name": e.tool, "arguments": e.arguments_json}
        for e in part.exchanges
    ]
    if own := _own_items(part):
        items = [item | calls.pop(0) if item["type"] == "function_call" else item for item in own]
    else:
        said = [{"type": "message", "role": "assistant", "content": part.text}] if part.text.strip() else []
        items = said + calls
    return items + [
        {"type": "function_call_output", "call_id": e.id, "output": e.output} for e in part.exchanges
    ]


def _own_items(turn: Turn) -> list[Json] | None:
    """Return the reply's output items, if they are well formed and agree with what the run file shows."""
    try:
        checked = msgspec.convert(turn.state, list[_Reasoning | _Message | _FunctionCall])
    except (msgspec.ValidationError, UnicodeError):
        return None
    # The API rejects reasoning that leads to nothing, and cannot look up any that it didn't store.
    while checked and isinstance(checked[-1], _Reasoning):
        checked.pop()
    if any(isinstance(item, _Reasoning) and not (item.encrypted_content or item.content) for item in checked):
        return None
    items: list[Json] = msgspec.to_builtins(checked)
    shown = responses_reply(items)
    return items if (shown.text, len(shown.calls)) == (turn.text, len(turn.exchanges)) else None
