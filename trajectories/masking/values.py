"""Tell a secret from a word, a placeholder or code, and find the secrets in the user's environment."""

import os
import re
from collections.abc import Iterator, Mapping

SHORTEST = 8

_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_LONG_HEX = re.compile(r"(?i)[0-9a-f]{16}")
_PLACEHOLDER = re.compile(
    r"(?i)^[<\[]|^(?:\$[A-Z_]+|%\w+%?)$|\$[{(]|\{\w*\}|\{\{|%\(|\*\*\*|\.\.\.|x{6}"
    r"|(?<![a-z])(?:your|example|dummy|placeholder|redacted|change.?me|no.key|not.needed)(?![a-z])"
)
_KEY_VARIABLE = re.compile(
    r"(?i)(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|_(?:PASS|PWD|PAT|AUTH))S?(?:_?[0-9]+)?$"
)
_PUBLIC_VARIABLE = re.compile(r"(?i)PUBLIC_?KEY|^GPG_KEYS?$")  # Docker's images set GPG_KEY to a fingerprint
_SAMPLE = 1000  # characters, which is enough to judge by


def looks_random(text: str) -> bool:
    """Return whether cases and digits alternate as in a key, and not as in words or a name in code."""
    text = text[:_SAMPLE]
    if len(set(text)) < 7:
        return False
    pieces = _PIECE.findall(text)
    in_words = sum(len(piece) for piece in pieces if len(piece) > 2 and piece[-1].islower())
    letters = sum(len(piece) for piece in pieces if not piece.isdigit())
    if not letters:
        return False
    if _LONG_HEX.search(text):
        return True
    length = sum(map(len, pieces))
    # The pieces that touch another. Words between dashes or underscores have none.
    joints = len(pieces) - len(re.findall("[A-Za-z0-9]+", text))
    mixed = any(map(str.isdigit, text)) or in_words < 0.75 * length
    return mixed and joints >= max(3, length / 7)


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text[:_SAMPLE]))


def is_plain(text: str) -> bool:
    """Return whether a text is so short or ordinary that masking it everywhere would hide other text."""
    if len(text) < SHORTEST or len(set(text)) < 4:
        return True
    if looks_random(text):
        return False
    mixed = any(map(str.isalpha, text)) and not text.replace("-", "").replace("_", "").isalpha()
    return is_placeholder(text) or (len(text) < 12 and not mixed)


def own_secrets(environment: Mapping[str, str]) -> Iterator[str]:
    """Yield the values of the variables that are named like keys, except those that name a key's file."""
    for name, value in environment.items():
        value = value.strip()
        if _KEY_VARIABLE.search(name) and not _PUBLIC_VARIABLE.search(name):
            is_file = value.startswith(("~/", "./")) or (value.startswith("/") and os.path.lexists(value))
            if not is_file and not is_plain(value):
                yield value
