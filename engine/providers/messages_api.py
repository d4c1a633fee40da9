"""Sends requests to Anthropic's Messages API."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import anthropic
from msgspec.structs import replace

from engine import registry
from engine.errors import SpecError
from engine.providers import Provider
from engine.providers.api import Json, Reader, without_unset
from engine.providers.conversation import Conversation, Prompt, Turn
from engine.providers.endpoint import find_endpoint
from engine.providers.live_text import LiveText
from engine.providers.messages_reader import MessagesReader
from engine.providers.remote import RemoteProvider
from engine.providers.streaming import CONNECT_S, stall_timeout_s
from engine.providers.tls import http_client
from engine.spec import RunSpec
from engine.tools import Tool
from trajectories.events import Image
from trajectories.formats.shared import coerce

# The API insists on a limit.
DEFAULT_MAX_TOKENS = 32_000
# For models that take a number of thinking tokens in place of an effort.
_THINKING_BUDGETS = {"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 28_672}
_SMALLEST_BUDGET = 1024
_STRING_FIELDS = {
    "text": ("text",),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "tool_use": (),
}


def open_model(name: str, spec: RunSpec) -> Provider:
    return RemoteProvider(MessagesApi(name, spec), spec)


class MessagesApi:
    name = "anthropic-messages"
    call_id_pattern = r"[A-Za-z0-9_-]{1,64}"
    sdk: ModuleType = anthropic

    def __init__(self, model: str, spec: RunSpec) -> None:
        if spec.reasoning_effort is not None:
            registry.require_known("reasoning effort", spec.reasoning_effort, ["none", *_THINKING_BUDGETS])
        self.model = model
        self.endpoint = endpoint = find_endpoint("anthropic", spec.base_url)
        self._spec = replace(spec, base_url=None)  # which may hold a password
        is_token = endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
        self._client = anthropic.Anthropic(
            api_key=None if is_token else endpoint.key,
            auth_token=endpoint.key if is_token else None,
            # This SDK adds /v1 and OpenAI's doesn't; one address should do for both.
            base_url=endpoint.url.rstrip("/").removesuffix("/v1"),
            max_retries=0,
            http_client=http_client(anthropic, self),
            timeout=anthropic.Timeout(stall_timeout_s(), connect=CONNECT_S),
        )

    def list_models(self, timeout_s: float) -> Any:
        return self._client.models.list(limit=1000, timeout=timeout_s)

    def get_model(self, timeout_s: float) -> Any:
        return self._client.models.retrieve(self.model, timeout=timeout_s)

    def request(self, conversation: Conversation, tools: Sequence[Tool], model_info: Json) -> Json:
        most = coerce.count(model_info.get("max_tokens")) or DEFAULT_MAX_TOKENS
        max_tokens = self._spec.max_output_tokens or min(most, DEFAULT_MAX_TOKENS)
        return without_unset(
            model=self.model,
            max_tokens=max_tokens,
            system=conversation.system,
            messages=_messages(conversation),
            tools=[
                {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in tools
            ],
            cache_control={"type": "ephemeral"},
            extra_body=without_unset(temperature=self._spec.temperature),  # the SDK has no argument for it
            **_thinking(self._spec.reasoning_effort, max_tokens, model_info),
        )

    def open_stream(self, request: Json) -> Any:
        return self._client.messages.create(**request, stream=True)

    def reader(self, live: LiveText) -> Reader:
        return MessagesReader(live)


def _thinking(effort: str | None, max_tokens: int, model_info: Json) -> Json:
    if effort is None:
        return {}
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    if (
        coerce.mapping(model_info, "capabilities", "thinking", "types", "adaptive").get("supported")
        is not False
    ):
        return {
            "thinking": {"type": "adaptive", "display": "summarized"},
            "output_config": {"effort": effort},
        }
    budget = min(_THINKING_BUDGETS[effort], max_tokens - _SMALLEST_BUDGET)
    if budget < _SMALLEST_BUDGET:
        raise SpecError(f"this model needs --max-output-tokens {2 * _SMALLEST_BUDGET} or more to think")
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _messages(conversation: Conversation) -> list[Json]:
    messages: list[Json] = []

    def add(role: str, blocks: list[Json]) -> None:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})

    for part in conversation.parts:
        if isinstance(part, Prompt):
            add("user", [_user_block(piece) for piece in part.pieces])
            continue
        add("assistant", _assistant_blocks(part))
        results = [
            {"type": "tool_result", "tool_use_id": e.id, "content": e.output, "is_error": e.is_error}
            for e in part.exchanges
        ]
        add("user", results)
    return messages


def _user_block(piece: str | Image) -> Json:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    return {"type": "image", "source": {"type": "base64", "media_type": piece.media_type, "data": piece.data}}


def _assistant_blocks(turn: Turn) -> list[Json]:
    uses: list[Json] = [
        {"type": "tool_use", "id": e.id, "name": e.tool, "input": e.arguments} for e in turn.exchanges
    ]
    layout: list[Json] = turn.state if _state_matches(turn) else [{"type": "text", "text": turn.text}, *uses]
    blocks: list[Json] = []
    for block in layout:
        kind = block["type"]
        if kind == "tool_use":
            blocks.append(uses.pop(0))
        elif kind != "text" or block["text"].strip():
            blocks.append({name: block[name] for name in ("type", *_STRING_FIELDS[kind])})
    # The API rejects a turn that ends in thinking, as one that was cut off may.
    while blocks[-1]["type"].endswith("thinking"):
        blocks.pop()
    return blocks


def _state_matches(turn: Turn) -> bool:
    """Check that the provider state is well formed, and agrees with what the run file shows."""
    blocks = coerce.objects(turn.state)
    for block in blocks:
        fields = _STRING_FIELDS.get(str(block.get("type")))
        if fields is None or not all(isinstance(block.get(name), str) for name in fields):
            return False
    return (
        blocks == turn.state
        and sum(block["type"] == "tool_use" for block in blocks) == len(turn.exchanges)
        and "".join(block["text"] for block in blocks if block["type"] == "text") == turn.text
    )
