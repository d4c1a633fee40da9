"""Shares one TLS context among all of a process's SDK clients."""

import ssl
import weakref
from functools import cache
from types import ModuleType

import httpx2


def http_client(sdk: ModuleType, owner: object) -> httpx2.Client:
    """Make an HTTP client with the SDK's own defaults. It is closed when `owner` is garbage-collected."""
    client: httpx2.Client = sdk.DefaultHttpxClient(verify=_context())
    weakref.finalize(owner, client.close).atexit = False
    return client


@cache
def _context() -> ssl.SSLContext:
    """Return the shared context.

    Each holds all trusted certificates, in memory that Python's collector doesn't count.
    """
    return httpx2.create_ssl_context()
