"""Encodes a whole JSON document for a file."""

import json
import re

import orjson

_SURROGATE = re.compile("[\ud800-\udfff]")


def json_document(value: object) -> bytes:
    """Return indented UTF-8 JSON with a final line end. NaN and infinity, which JSON lacks, become null."""
    return orjson.dumps(_encodable(value), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def _encodable(value: object) -> object:
    """Encode in advance what logs can hold and orjson rejects: lone surrogates and big integers."""
    if isinstance(value, list | tuple):
        return list(map(_encodable, value))
    if isinstance(value, dict):
        if not _SURROGATE.search("".join(value)):
            return {key: _encodable(item) for key, item in value.items()}
        members = (
            f"{json.dumps(key)}: ".encode() + orjson.dumps(_encodable(item)) for key, item in value.items()
        )
        return orjson.Fragment(b"{%b}" % b", ".join(members))
    if (isinstance(value, str) and _SURROGATE.search(value)) or (
        isinstance(value, int) and abs(value) >= 2**63
    ):
        return orjson.Fragment(json.dumps(value))
    return value
