"""One TLS context for all of a process's SDK clients."""

import ssl
import weakref
from functools import cache
from types import ModuleType

import httpx2


def http_client(sdk: ModuleType, owner: object) -> httpx2.Client:
    """With the SDK's own defaults. It is closed when `owner` goes."""
    client: httpx2.Client = sdk.DefaultHttpxClient(verify=_context())
    weakref.finalize(owner, client.close).atexit = False
    return client


@cache
def _context() -> ssl.SSLContext:
    """Each holds all the trusted certificates, in memory that Python's collector doesn't count."""
    return httpx2.create_ssl_context()
