"""Sends requests to any server that implements Chat Completions."""

from collections.abc import Sequence
from typing import Any

from engine.providers import Provider
from engine.providers.api import Json, Reader, without_unset
from engine.providers.chat_reader import REASONING_FIELDS, ChatReader
from engine.providers.conversation import Conversation, Prompt, Turn, data_url
from engine.providers.live_text import LiveText
from engine.providers.openai_base import REASONING_MODEL, OpenAiBase
from engine.providers.remote import RemoteProvider
from engine.spec import RunSpec
from engine.tools import Tool
from trajectories.events import Image
from trajectories.formats.shared import coerce


def open_model(name: str, spec: RunSpec) -> Provider:
    return RemoteProvider(ChatApi("compatible", name, spec), spec)


class ChatApi(OpenAiBase):
    name = "chat-completions"
    call_id_pattern = r"[A-Za-z0-9_.:-]{1,40}"

    def request(self, conversation: Conversation, tools: Sequence[Tool], model_info: Json) -> Json:
        system = [{"role": "system", "content": conversation.system}] if conversation.system else []
        functions = [
            {"name": t.name, "description": t.description, "parameters": t.parameters} for t in tools
        ]
        # Every server knows the old name, and only OpenAI's reasoning models reject it.
        limit = "max_completion_tokens" if REASONING_MODEL.match(self.model) else "max_tokens"
        return without_unset(
            model=self.model,
            messages=system + [message for part in conversation.parts for message in _messages(part)],
            tools=[{"type": "function", "function": function} for function in functions],
            stream_options={"include_usage": True},
            temperature=self._spec.temperature,
            reasoning_effort=self._spec.reasoning_effort,
            **{limit: self._spec.max_output_tokens},
        )

    def open_stream(self, request: Json) -> Any:
        return self._client.chat.completions.create(**request, stream=True, extra_headers=self._headers)

    def reader(self, live: LiveText) -> Reader:
        return ChatReader(live)


def _content(piece: str | Image) -> Json:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    return {"type": "image_url", "image_url": {"url": data_url(piece)}}


def _messages(part: Prompt | Turn) -> list[Json]:
    if isinstance(part, Prompt):
        return [{"role": "user", "content": part.plain or [_content(piece) for piece in part.pieces]}]
    calls = [
        {"id": e.id, "type": "function", "function": {"name": e.tool, "arguments": e.arguments_json}}
        for e in part.exchanges
    ]
    text = part.text if part.text.strip() else ""
    said = {"role": "assistant", "content": text, **without_unset(tool_calls=calls)}
    # Servers that think between calls want that back, under the name that they gave it.
    if calls and (field := coerce.mapping(part.state).get("reasoning_field")) in REASONING_FIELDS:
        said[field] = part.reasoning
    return [said, *({"role": "tool", "tool_call_id": e.id, "content": e.output} for e in part.exchanges)]
