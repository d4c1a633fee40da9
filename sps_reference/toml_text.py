"""Parses the TOML files that users write: plans, scenarios, taxonomies and variant files."""

import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from msgspec import Struct, ValidationError

from sps_reference.tables.spelling import decode

_WINDOWS_PATH = re.compile(r'[\w\s.-]+=[\s\[]*"(?:[A-Za-z]:|\.\.?)\\(?!\\)')


class TomlError(ValueError):
    """A file is not valid TOML. The message is fit to show, but does not name the file."""


def toml_text(data: bytes) -> str:
    """Decode a file, with line feeds between its lines."""
    return re.sub(r"\r+\n?", "\n", decode(data)).rstrip("\x1a")


def parse_toml(data: bytes) -> dict[str, Any]:
    """Parse a file's bytes, or raise TomlError."""
    try:
        document = tomllib.loads(text := toml_text(data))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise TomlError(f"not valid TOML: {error}") from None
    except (ValueError, RecursionError):
        raise TomlError("not valid TOML: a number is too long, or lists are nested too deeply") from None
    # "C:\new\table.csv" is valid TOML, and would silently get a line break and a tab.
    for number, line in enumerate(text.split("\n"), 1):
        if _WINDOWS_PATH.match(line) and not _is_inside_string(line, document):
            raise TomlError(
                f"line {number}: a backslash starts an escape; write the path with / or in 'single quotes'"
            )
    return document


def explain_validation_error(error: ValidationError, tables: Iterable[type[Struct]]) -> str:
    """Explain why a document does not fit its type. For a misspelt key, suggest a field of `tables`."""
    fault, _, place = str(error).partition(" - at `$.")
    place = place.rstrip("`").replace("[...]", "")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", fault, re.DOTALL):
        close = get_close_matches(unknown[1], [key for kind in tables for key in kind.__struct_fields__], n=1)
        advice = "".join(f"; did you mean {name}?" for name in close if name != unknown[1]) or " here"
        return f"{'.'.join(filter(None, [place, unknown[1]]))}: no such key{advice}"
    if missing := re.fullmatch(r"Object missing required field `(.*)`", fault):
        return f"{'.'.join(filter(None, [place, missing[1]]))}: this key is needed"
    return ": ".join(filter(None, [place, f"{fault[0].lower()}{fault[1:].replace('`', '')}"]))


def _is_inside_string(line: str, value: Any) -> bool:
    """Tell whether the line is part of a multi-line string, such as a file that a scenario lays out."""
    if isinstance(value, dict | list):
        return any(
            _is_inside_string(line, part) for part in (value.values() if isinstance(value, dict) else value)
        )
    return isinstance(value, str) and line.partition("\\")[0] in value
