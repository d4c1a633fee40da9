"""Holds what the two APIs of OpenAI's SDK share."""

import os
import re
from types import ModuleType
from typing import Any

import openai
from msgspec.structs import replace

from engine.providers.endpoint import Endpoint, find_endpoint
from engine.providers.streaming import CONNECT_S, stall_timeout_s
from engine.providers.tls import http_client
from engine.spec import RunSpec

REASONING_MODEL = re.compile(r"(ft:)?(o\d|gpt-[5-9](?!.*-chat))")


class OpenAiBase:
    sdk: ModuleType = openai

    def __init__(self, vendor: str, model: str, spec: RunSpec) -> None:
        self.model = model
        self.endpoint = find_endpoint(vendor, spec.base_url)
        self._spec = replace(spec, base_url=None)  # which may hold a password
        self._client = openai.OpenAI(
            # Never None or empty, which would make the SDK look for OpenAI's keys.
            api_key=self.endpoint.key or "unused",
            base_url=self.endpoint.url,
            max_retries=0,
            http_client=http_client(openai, self),
            timeout=openai.Timeout(stall_timeout_s(), connect=CONNECT_S),
        )

    @property
    def _headers(self) -> dict[str, str | openai.Omit]:
        return _own_headers_only(self.endpoint) if self.endpoint.vendor == "compatible" else {}

    def list_models(self, timeout_s: float) -> Any:
        return self._client.models.list(extra_headers=self._headers, timeout=timeout_s)

    def get_model(self, timeout_s: float) -> Any:
        return self._client.models.retrieve(self.model, extra_headers=self._headers, timeout=timeout_s)


def _own_headers_only(endpoint: Endpoint) -> dict[str, str | openai.Omit]:
    """Return headers that cancel those that the SDK derives from the user's OpenAI settings."""
    custom = (
        line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
    )
    names = [name for name in custom if name and name.lower() != "authorization"]
    headers: dict[str, str | openai.Omit] = dict.fromkeys(
        [*names, "OpenAI-Organization", "OpenAI-Project"], openai.omit
    )
    return headers | {"Authorization": f"Bearer {endpoint.key}" if endpoint.key else openai.omit}
