"""Finds the address and the key for requests, and keeps both out of messages."""

import base64
import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from engine.errors import EngineError, SpecError

REDACTED = "[redacted]"
# Shorter keys are stand-ins for servers that check none, such as "x", and may well be ordinary words.
SHORTEST_REAL_KEY = 12
# A server may echo a key in part, as sk-ab***yz.
_LIKE_A_CREDENTIAL = re.compile(r"\bsk-[\w*.-]{6,}|(?<=://)[^/\s]+(?=@)")


@dataclass(frozen=True)
class Vendor:
    key_variables: tuple[str, ...]
    url_variable: str
    own_url: str | None  # None for a server of the user's choice, which may need no key


VENDORS = {
    "anthropic": Vendor(
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "ANTHROPIC_BASE_URL", "https://api.anthropic.com"
    ),
    "openai": Vendor(("OPENAI_API_KEY",), "OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "compatible": Vendor(("CLINSEC_COMPATIBLE_API_KEY",), "OPENAI_BASE_URL", None),
}


@dataclass(frozen=True)
class Endpoint:
    vendor: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    key_variable: str

    @property
    def custom(self) -> bool:
        own, used = urlsplit(VENDORS[self.vendor].own_url or ""), urlsplit(self.url)
        return (used.scheme, used.hostname, used.port or 443) != (own.scheme, own.hostname, 443)

    def redact(self, text: str) -> str:
        """Remove credentials from a message, which may end up in a run file that is shared."""
        url = urlsplit(self.url)
        secrets = {self.key, *(value for _, value in parse_qsl(url.query))}
        if url.username or url.password:
            user, password = url.username or "", url.password or ""
            basic = base64.b64encode(unquote(f"{user}:{password}").encode()).decode()
            secrets |= {password or user, unquote(password or user), basic}
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            edge = "" if len(secret) >= SHORTEST_REAL_KEY else r"(?<!\w)"
            text = re.sub(edge + re.escape(secret) + (edge and r"(?!\w)"), REDACTED, text)
        return _LIKE_A_CREDENTIAL.sub(REDACTED, text)


def find_endpoint(vendor_name: str, base_url: str | None) -> Endpoint:
    vendor = VENDORS[vendor_name]
    url = (base_url or os.environ.get(vendor.url_variable) or vendor.own_url or "").strip()
    if not url:
        raise SpecError("a compatible: model needs its server, as in --base-url http://127.0.0.1:8080/v1")
    if not _is_web_address(url):
        source = "--base-url" if base_url else vendor.url_variable
        raise SpecError(f"{source} must be an http:// or https:// address, such as http://127.0.0.1:8080/v1")

    keys = {name: os.environ.get(name, "").strip() for name in vendor.key_variables}
    variable = next((name for name, key in keys.items() if key), vendor.key_variables[0])
    if not keys[variable] and vendor.own_url:
        raise EngineError(
            f"{variable} is not set; export your key, or try --model scripted:clean without one"
        )
    if not re.fullmatch(r"[!-~]*", keys[variable]):
        raise EngineError(f"{variable} holds a space or a character that no key has; copy the key again")
    return Endpoint(vendor_name, url, keys[variable], variable)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
            and url.isprintable()
        )
    except ValueError:
        return False
