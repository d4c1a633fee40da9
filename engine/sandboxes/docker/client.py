"""Connects to the Docker engine, and turns its failures into readable errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import docker
from docker.errors import APIError, DockerException
from urllib3.exceptions import HTTPError

from engine.errors import EngineError

_CONNECT_TIMEOUT_S = 10
_TIMEOUT_S = 60


def connect() -> docker.APIClient:
    """Connect to the engine that the `docker` command would use. Do not share a client between threads."""
    try:
        api = docker.from_env(timeout=_CONNECT_TIMEOUT_S).api
    except Exception as error:  # a bad context, certificate or ssh set-up can raise anything
        cause = _cause(error)
        if "Permission denied" in cause:
            raise EngineError("you have no permission to use its socket; join the group docker") from None
        raise EngineError(f"no engine answers ({cause}); start Docker, or set DOCKER_HOST") from None
    api.timeout = _TIMEOUT_S
    return api


@contextmanager
def docker_errors(what: str, advice: str = "check that Docker is healthy") -> Iterator[None]:
    try:
        yield
    except (DockerException, HTTPError, OSError) as error:
        raise EngineError(f"{what}: {_cause(error)}; {advice}") from None


def _cause(error: BaseException) -> str:
    """Describe the innermost error, since each layer of the SDK wraps the repr of the one below."""
    while not isinstance(error, APIError) and (inner := error.__cause__ or error.__context__):
        error = inner
    text = getattr(error, "explanation", None) or getattr(error, "strerror", None) or str(error)
    return " ".join(text.split())[:400] or type(error).__name__
