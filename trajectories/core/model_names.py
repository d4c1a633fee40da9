"""Decides which names refer to the same model, and which addresses to the same server."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

SERVER = "server"  # the setting that tells two servers apart

# A maker's own prefix adds nothing. Any other names a gateway, as in azure/gpt-4o or openai/qwen3.
_VENDOR_PREFIX = re.compile(
    r"^(?:openai[/:](?=gpt-(?!oss)|chatgpt|o\d)|anthropic[/:](?=claude)|(?:google|gemini)[/:](?=gemini))"
)
_ADDRESS_KEYS = ("base_url", "api_base", "model_base_url")
_VENDOR_HOSTS = ("api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com")


@lru_cache(maxsize=4096)
def model_key(name: str | None) -> str | None:
    """Normalise a model's name, so that all its spellings match. Portkey, for one, writes `@google/x`."""
    return None if name is None else _VENDOR_PREFIX.sub("", name.strip().lower().removeprefix("@"))


def usual_spellings(names: Iterable[str | None]) -> dict[str | None, str | None]:
    """Map each of these names to the commonest spelling of its model."""
    counts = Counter(names)
    by_use = sorted(counts, key=lambda name: (counts[name], name or ""))
    commonest = {model_key(name): name for name in by_use}
    return {name: commonest[model_key(name)] for name in counts}


def server_of(address: str) -> str | None:
    """Return a short hash that identifies a server without revealing it, or None for a vendor's own API."""
    from hashlib import sha256
    from urllib.parse import urlsplit

    try:
        url = urlsplit(address.strip())
        host, port = url.hostname, url.port or {"http": 80, "https": 443}.get(url.scheme)
    except ValueError:
        return None
    if not host or host in _VENDOR_HOSTS:
        return None
    host = "localhost" if host in ("127.0.0.1", "::1") else host
    place = f"{host}:{port}{url.path.rstrip('/').removesuffix('/v1')}"
    return sha256(place.encode(errors="replace")).hexdigest()[:6]


def server_setting(*places: dict[str, Any]) -> dict[str, str]:
    """Return the header's setting for the first address that another tool's log has in these objects."""
    addresses = (place.get(key) for place in places for key in _ADDRESS_KEYS)
    address = next((address for address in addresses if address and isinstance(address, str)), None)
    return {SERVER: server} if address and (server := server_of(address)) else {}
