"""Seeded harm to a file: to its values, where the readers' logic is, and to its bytes."""

import json
import re

from tests.trajectories.formats.damage import ODD_VALUES, places, replaced
from trajectories.util.limits import MAX_NESTING


def _nested(levels):
    value = []
    for _ in range(levels):
        value = [value]
    return value


NUMBERS = [0, -1, 1, 2, 0.5, 99, 2**31, 2**53, 2**63, -(2**63) - 1, 10**30, 10**400, 1e-320, 9e14, 1e308]
NUMBERS += [float("nan"), float("inf"), float("-inf")]
TEXTS = ["", " ", "\n", "\ud800", "a\udfffb", "\0", "\x1b[2J", "²", "İ", "{", "'", "../..", "9" * 5000, "nan"]
TEXTS += ["0001-01-01T00:00:00+23:00", "(" * 300, "$(" * 300, " " * 3000, '{"sps": 1e999}', "\u202e", "=1"]
ANYTHING = [*ODD_VALUES, *NUMBERS, *TEXTS, _nested(MAX_NESTING - 12), {"\ud800": "\ud800"}]
_SCRAPS = [b"", b"\n", b"\r", b"\0" * 8, b'"', b"\xff", b",", b";", b"\t", b"\\", b"[", b"}", b"\xef\xbb\xbf"]
_WORD = re.compile(rb'"[^"\n]*"|[\w.-]+')


def _at(value, path):
    for key in path:
        value = value[key]
    return value


def _of_its_kind(random, old, others):
    """A value that passes a check of types gets furthest."""
    if isinstance(old, str):
        odd = random.choice(TEXTS)
        cut = random.randint(0, len(old))
        return random.choice([odd, old[:cut] + odd + old[cut:], old[:cut], *others[:1]])
    if isinstance(old, bool):
        return not old
    if isinstance(old, list) and old:
        return random.choice([[], old[::-1], old + old, [*old, random.choice(old)], old[1:]])
    return random.choice(NUMBERS) if isinstance(old, int | float) else {}


def changed_values(random, value):
    for _ in range(random.choice([1, 1, 2, 4, 8])):
        if not (paths := [path for path in places(value) if len(path) < 12]):
            break
        # By key first, so that a rare field is hit as often as one that every turn has.
        key = random.choice(list(dict.fromkeys(path[-1] for path in paths)))
        namesakes = [path for path in paths if path[-1] == key]
        path, other = random.choice(namesakes), _at(value, random.choice(namesakes))
        kindred = _of_its_kind(random, _at(value, path), [other])
        new = random.choice([..., other, random.choice(ANYTHING), kindred, kindred, kindred])
        everywhere = new is not ... and random.random() < 0.25
        for place in [p for p in namesakes if len(p) == len(path)] if everywhere else [path]:
            value = replaced(value, place, new)
    return value


def changed_bytes(random, data):
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(data))
        stop = start + random.choice([0, 1, 1, 20, 200, len(data)])
        flipped = bytes(byte ^ 1 << random.randrange(8) for byte in data[start : start + 1])
        data = data[:start] + random.choice([*_SCRAPS, flipped, flipped, data[start:stop] * 2]) + data[stop:]
    return data


def changed_words(random, data):
    """For TOML and tables, where a word or a quoted text is a value."""
    for _ in range(random.randint(1, 3)):
        if words := list(_WORD.finditer(data)):
            word, odd = random.choice(words), json.dumps(random.choice(ANYTHING)).encode()
            new = random.choice([odd, odd, random.choice(words)[0], b"", b"nan", b"inf", b"2024-01-01"])
            data = data[: word.start()] + new + data[word.end() :]
    return data


def mutated(random, data):
    if random.random() < 0.2:
        return changed_bytes(random, data)
    try:
        return json.dumps(changed_values(random, json.loads(data)), indent=random.choice([None, 1])).encode()
    except ValueError:
        pass
    try:
        records = changed_values(random, [json.loads(line) for line in data.splitlines()])
    except ValueError:
        return changed_words(random, data)
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()
