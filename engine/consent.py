"""The one gate that private content passes before any model or other machine gets it."""

from urllib.parse import urlsplit

from engine.errors import EngineError

FLAG = "--send-private-data"


def is_scripted(model: str) -> bool:
    return model.startswith(("scripted:", "script:"))


def destination(model: str, base_url: str | None) -> str:
    try:
        # Only the host: the rest of an address may hold a key.
        host = urlsplit(base_url or "").hostname
    except ValueError:
        host = None
    return f"{model} at {host}" if host else model


def require_consent(to: str, *, private: bool, given: bool) -> None:
    """A server on this machine is no exception: it may be a proxy, or the near end of a tunnel."""
    if private and not given:
        raise EngineError(
            f"this is private data, and {to} would get to see parts of it; nothing was sent. "
            f"If your consent and data agreements allow that, add {FLAG}"
        )
