"""Define the options that grant a task family the internet or environment variables."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_internet = click.option(
    "--allow-internet",
    is_flag=True,
    help="Give a task family the internet to install, and to run if it asks for full_internet.",
)
_variable = click.option(
    "--task-env", metavar="NAME", multiple=True, help="Pass this environment variable to the family's code."
)


def options(command: F) -> F:
    return _internet(_variable(command))


def pop_grants(given: dict[str, Any], *, has_family: bool) -> dict[str, Any]:
    """Remove these options from a command's arguments, and return them as the spec's `variant_options`."""
    grants = {name: value for name in ("allow_internet", "task_env") if (value := given.pop(name))}
    if grants and not has_family:
        raise click.UsageError("--allow-internet and --task-env are for a --task-family")
    return grants
