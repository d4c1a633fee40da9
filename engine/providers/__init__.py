"""Provides a model's replies. A provider keeps no state: it turns the events so far into the next one."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from engine import registry
from engine.controls import Controls
from engine.errors import SpecError
from engine.spec import RunSpec
from engine.tools import Tool
from trajectories.events import Event, Reply

# By the part of the model's name before the colon. Each takes the rest of the name, and the spec.
PROVIDERS = {
    "anthropic": "engine.providers.messages_api:open_model",
    "openai": "engine.providers.responses_api:open_model",
    "compatible": "engine.providers.chat_api:open_model",
    "scripted": "engine.providers.scripted:open_built_in",
    "script": "engine.providers.scripted:open_file",
}
_IMPLIED_BY_NAME = {"anthropic": r"claude-", "openai": r"gpt-|chatgpt-|o\d+(-|$)"}


class Provider(Protocol):
    model: str  # as the run records it, so never with a path
    scripted: bool
    priced: bool  # its replies come with a cost
    context_window: int | None
    settings: Mapping[str, Any]

    def reply(self, history: Sequence[Event], tools: Sequence[Tool], controls: Controls) -> Reply:
        """Return the model's next response, with its usage and duration. The loop sets `turn` and `at`."""


def open_provider(spec: RunSpec) -> Provider:
    """Open the spec's provider.

    Raises if the model cannot be used, as far as is known without prompting it.
    """
    prefix, name = split_model(spec.model)
    provider: Provider = registry.load("provider", prefix, PROVIDERS)(name, spec)
    return provider


def split_model(model: str) -> tuple[str, str]:
    """Split a model's name into the provider and the name that the provider knows it by."""
    prefix, _, name = model.partition(":")
    if prefix in PROVIDERS:
        return prefix, name
    for prefix, pattern in _IMPLIED_BY_NAME.items():
        if re.match(pattern, model):
            return prefix, model
    raise SpecError(
        f"unknown model {model!r}; use claude-…, gpt-…, anthropic:NAME, openai:NAME, "
        "compatible:NAME with --base-url, scripted:NAME or script:FILE"
    )
