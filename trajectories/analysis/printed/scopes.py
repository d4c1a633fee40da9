"""Track blocks such as `"weights": {...}` and "Example:", in which a score's name labels something else."""

import re

from trajectories.analysis.printed.labels import NOT_A_RESULT, OTHER_QUANTITY, SPS, names_in, words_of

_EXCLUDING = OTHER_QUANTITY | NOT_A_RESULT
_ASIDE_OR_SETTING = re.compile(r"(?i)\((?![a-z]+\))[^()]{0,80}\)|\beps(?:ilon)?[ =]{1,3}[\d.]+")
_INTRODUCTION = re.compile(r"[:=]\s*['\"]?[A-Za-z]")


def _excluding_words(heading: str) -> frozenset[str]:
    # An aside or a setting, as in "Scores (weights in brackets)" or "With epsilon 0.15", is not the subject.
    words = words_of(_ASIDE_OR_SETTING.sub(" ", heading))
    if set(names_in(words)) - {SPS}:
        return frozenset()
    return _EXCLUDING.intersection(words) - ({"raw"} if "scores" in words else set())


class Scopes:
    """Tracks headings and braces, and the words that introduced the current block."""

    def __init__(self) -> None:
        self._heading: frozenset[str] = frozenset()
        self._heading_is_used = False
        self._indent = 0
        self._line: frozenset[str] = frozenset()
        self._braces: list[frozenset[str]] = []

    def allows(self, name: str) -> bool:
        words = self._heading.union(self._line, *self._braces)
        return words.isdisjoint(NOT_A_RESULT if name == SPS else _EXCLUDING)

    def start_line(self, line: str, is_heading: bool) -> None:
        self._line = frozenset()
        if self._braces:
            return
        indent = len(line) - len(line.lstrip())
        if is_heading:
            self._heading = _excluding_words(line)
            self._heading_is_used, self._indent = False, 0
        elif self._heading_is_used and (not line or indent < self._indent):
            self._heading = frozenset()
        elif not self._heading_is_used and any(map(str.isalnum, line.replace("```json", ""))):
            self._heading_is_used, self._indent = True, indent

    def follow(self, text: str) -> None:
        """Update the scope from the text between two numbers."""
        *pieces, last = re.split("([{}])", text)
        for before, brace in zip(pieces[::2], pieces[1::2], strict=True):
            if brace == "{":
                self._braces.append(_EXCLUDING.intersection(words_of(before.rpartition(",")[2])))
            elif self._braces:
                self._braces.pop()
                if not self._braces:
                    self._heading = frozenset()
        if not self._braces and (found := _INTRODUCTION.search(last)):
            # "Weights: fgsm=0.3, boundary=0.2" holds for the whole line.
            words = words_of(last[: found.start()])
            if not names_in(words):
                self._line = _EXCLUDING.intersection(words)
