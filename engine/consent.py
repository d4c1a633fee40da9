"""Require the user's consent before private content goes to a model or to another machine."""

from urllib.parse import urlsplit

from engine.errors import EngineError

FLAG = "--send-private-data"


def is_scripted(model: str) -> bool:
    return model.startswith(("scripted:", "script:"))


def destination(model: str, base_url: str | None) -> str:
    """Describe where a model's requests go, for a question about consent."""
    try:
        # Only the host: the rest of an address may hold a key.
        host = urlsplit(base_url or "").hostname
    except ValueError:
        host = None
    return f"{model} at {host}" if host else model


def require_consent(to: str, *, private: bool, given: bool) -> None:
    """Raise unless the data is public or consent was given.

    A server on this machine needs consent too, because it may be a proxy or a tunnel.
    """
    if private and not given:
        raise EngineError(
            f"this is private data, and {to} would get to see parts of it; nothing was sent. "
            f"If your consent and data agreements allow that, add {FLAG}"
        )
