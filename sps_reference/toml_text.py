"""TOML as people save and type it. Every TOML file of the user's is parsed here."""

import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from msgspec import Struct, ValidationError

from sps_reference.tables.spelling import decode

_PLACE = re.compile(r"(.*) \(at (?:line (\d+), column (\d+)|end of document)\)", re.DOTALL)
_WINDOWS_PATH = re.compile(r'"(?:[A-Za-z]:|\.\.?)\\(?!\\)')
_PATH_ADVICE = (
    "a backslash in \"double quotes\" starts an escape; write the path with / or in 'single quotes'"
)
# What the line holds where the parser stopped, and what to do about it.
_ADVICE = (
    (r"[“”„‘’«»]", 'these are curly quotes, as a word processor makes; type straight ones, as in "text"'),
    (r"[\xa0\u2000-\u200b\u202f\u3000\ufeff]", "there is a no-break or invisible space; type the line anew"),
    (r"(?:True|False|TRUE|FALSE)\b", "write true and false in lower case"),
    (r",\d", "write numbers with a decimal point and no commas, as in 1200.5"),
    (r":", "write key = value, with an equals sign"),
    (r"```", "remove the fence around the text"),
    (r";|//", "a comment starts with #"),
)


class TomlError(ValueError):
    """The message names the line and is fit to show. It leaves naming the file to the caller."""


def toml_text(data: bytes) -> str:
    return re.sub(r"\r+\n?", "\n", decode(data)).rstrip("\x1a")


def parse_toml(data: bytes) -> dict[str, Any]:
    """Raises TomlError."""
    text = toml_text(data)
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise TomlError(f"not valid TOML: {_explained(str(error), text)}") from None
    except (ValueError, RecursionError):
        raise TomlError("not valid TOML: a number is too long, or lists are nested too deeply") from None
    # "C:\new\table.csv" is valid TOML, with a line break and a tab in it.
    for number, line in enumerate(text.split("\n"), 1):
        if re.match(rf"[\w\s.-]+=[\s\[]*{_WINDOWS_PATH.pattern}", line) and not _in_a_value(line, document):
            raise TomlError(f"line {number}: {_PATH_ADVICE}")
    return document


def in_plain_words(error: ValidationError, tables: Iterable[type[Struct]]) -> str:
    """Why a document does not fit its type. A misspelt key is looked for among those of `tables`."""
    fault, _, place = str(error).partition(" - at `$.")
    place = place.rstrip("`").replace("[...]", "")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", fault, re.DOTALL):
        close = get_close_matches(unknown[1], [key for kind in tables for key in kind.__struct_fields__], n=1)
        advice = "".join(f"; did you mean {name}?" for name in close if name != unknown[1]) or " here"
        return f"{'.'.join(filter(None, [place, unknown[1]]))}: no such key{advice}"
    if missing := re.fullmatch(r"Object missing required field `(.*)`", fault):
        return f"{'.'.join(filter(None, [place, missing[1]]))}: this key is needed"
    return ": ".join(filter(None, [place, f"{fault[0].lower()}{fault[1:].replace('`', '')}"]))


def _in_a_value(line: str, value: Any) -> bool:
    """True for a line of a longer text, such as a file that a scenario lays out."""
    if isinstance(value, dict | list):
        return any(_in_a_value(line, part) for part in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and line.partition("\\")[0] in value


def _explained(message: str, text: str) -> str:
    found = _PLACE.fullmatch(message)
    if not found:
        return message
    lines = text.split("\n")
    number = int(found[2] or len(lines))
    line, cause = lines[number - 1], f"{found[1][0].lower()}{found[1][1:]}"
    if not found[2] and not line.strip():
        return f"{cause} at the end; look for a quote or a bracket that is not closed"
    before, rest = (line[: int(found[3]) - 1], line[int(found[3]) - 1 :]) if found[3] else (line, "")
    advice = next((advice for mark, advice in _ADVICE if re.match(mark, rest)), None)
    if "\\" in before and re.search(r"'\\'|hex value|Escaped character", message):
        advice = _PATH_ADVICE
    elif not advice and re.search("[“”]", line):
        advice = _ADVICE[0][1]
    elif not advice and cause == "invalid value" and rest[:1].isalpha():
        advice = 'put text in quotes, as in "text"'
    return f"line {number}: {advice or cause}"
