"""Choose an implementation by name, without importing the others."""

import pkgutil
from collections.abc import Collection, Mapping
from typing import Any

from engine.errors import SpecError


def require_known(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise SpecError(f"unknown {kind} {name!r}; choose from: {', '.join(known)}")


def load(kind: str, name: str, import_paths: Mapping[str, str]) -> Any:
    """Import the `module:attribute` that `name` stands for."""
    require_known(kind, name, import_paths)
    return pkgutil.resolve_name(import_paths[name])
