"""Reads a TOML file that names a model, its tables and its settings."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sps_reference.errors import SpsError
from sps_reference.options import ASSESSMENT_OPTIONS, AUDIT_OPTIONS, MODEL_OPTIONS, checked
from sps_reference.toml_text import TomlError, parse_toml

_KEYS = ("name", *MODEL_OPTIONS, *AUDIT_OPTIONS, *ASSESSMENT_OPTIONS)


def read_variant_file(path: Path) -> tuple[str, dict[str, Any]]:
    """Return the variant's name and its options."""
    try:
        content = parse_toml(path.read_bytes())
    except OSError as error:
        raise SpsError(f"{path}: {error.strerror}") from None
    except TomlError as error:
        raise SpsError(f"{path}: {error}") from None

    options = {key.replace("-", "_"): value for key, value in content.items()}
    for key in options:
        if key not in _KEYS:
            close = get_close_matches(key, _KEYS, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(_KEYS)}"
            raise SpsError(f"{path}: unknown key {key!r}; {hint}")
    name = options.pop("name", re.sub(r"[^\w-]+", "-", path.stem)[:64])
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]{1,64}", name):
        raise SpsError(f"{path}: name must be up to 64 letters, digits, - and _, not {name!r}")
    return name, checked(options, path)
