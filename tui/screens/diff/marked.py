"""Text that shows where it differs from its counterpart in another run."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, groupby

from tui.widgets.rows import Row, Span
from tui.widgets.wrapped import WrappedText

DIFFERS = Span("", "match")  # opens each row of a line that differs

_TOKEN = re.compile(r"\w+(?:\.\d+)?|\s+|.")
_MAX_CELLS = 250_000  # difflib is quadratic at best
_CONTEXT_ROWS = 2
_MIN_SKIPPED = 3

Stretch = tuple[int, int]


def _changes(mine: list[str], theirs: list[str]) -> Iterator[tuple[range, range]]:
    """Yield the pairs of ranges in which the two lists differ."""
    if len(mine) * len(theirs) > _MAX_CELLS:
        known = set(theirs)
        yield from ((range(i, i + 1), range(i, i + 1)) for i, item in enumerate(mine) if item not in known)
        return
    for tag, start, stop, other_start, other_stop in SequenceMatcher(None, mine, theirs).get_opcodes():
        if tag != "equal":
            yield range(start, stop), range(other_start, other_stop)


def _changed_words(mine: str, theirs: str) -> list[Stretch]:
    """Return the ranges of the changed words, or none if most changed, since the line is marked anyway."""
    words = _TOKEN.findall(mine)
    offsets = [0, *accumulate(map(len, words))]
    found = [(offsets[own.start], offsets[own.stop]) for own, _ in _changes(words, _TOKEN.findall(theirs))]
    return found if sum(stop - start for start, stop in found) <= max(24, 0.6 * len(mine)) else []


def _difference_levels(mine: str, theirs: str) -> bytearray:
    """Return a byte for each character: 1 in a line that differs, 2 in a word that does, and else 0."""
    lines, others = mine.split("\n"), theirs.split("\n")
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    flags = bytearray(offsets[-1])
    for own, other in _changes(lines, others) if mine != theirs else ():
        start, stop = offsets[own.start], offsets[own.stop]
        flags[start:stop] = b"\1" * (stop - start)
        counterpart = others[other.start : other.stop]
        if len(own) == len(counterpart):
            pieces = [(offsets[i], lines[i], line) for i, line in zip(own, counterpart, strict=True)]
        else:
            pieces = [(start, mine[start:stop], "\n".join(counterpart) + "\n")] if counterpart else []
        for base, text, instead in pieces:
            for low, high in _changed_words(text, instead):
                flags[base + low : base + high] = b"\2" * (high - low)
    return flags


class MarkedText(WrappedText):
    """Highlights differences. Unless `whole` is set, each long identical stretch collapses to one row."""

    def __init__(self, own: WrappedText, other: WrappedText, *, whole: bool) -> None:
        super().__init__(own.text, own.kind)
        self._other, self._whole = other, whole
        self._marks: dict[int, bytearray] = {}

    def _chunk(self, chunk: int) -> tuple[str, list[Stretch]]:
        if chunk not in self._chunks:
            text, rows = super()._chunk(chunk)
            theirs = self._other._clean(chunk) if chunk < len(self._other._bounds) else ""
            self._marks = {kept: flags for kept, flags in self._marks.items() if kept in self._chunks}
            self._marks[chunk] = flags = _difference_levels(text, theirs)
            if not self._whole and any(flags):
                self._chunks[chunk] = text, list(self._near_differences(rows, flags))
        return self._chunks[chunk]

    @staticmethod
    def _near_differences(rows: list[Stretch], flags: bytearray) -> Iterator[Stretch]:
        """Yield the rows near a difference, and (-1, number of rows) for each skipped stretch."""
        reach = range(-_CONTEXT_ROWS, _CONTEXT_ROWS + 1)
        near = {0} | {i + step for i, (start, _) in enumerate(rows) if flags[start] for step in reach}
        for kept, group in groupby(range(len(rows)), near.__contains__):
            stretch = [rows[i] for i in group]
            yield from stretch if kept or len(stretch) < _MIN_SKIPPED else [(-1, len(stretch))]

    def _roles(self, chunk: int, start: int, stop: int) -> list[str]:
        roles, flags = super()._roles(chunk, start, stop), self._marks[chunk][start:stop]
        return ["match" if flag == 2 else role for role, flag in zip(roles, flags, strict=True)]

    def row(
        self, index: int, pattern: re.Pattern[str] | None = None, current: tuple[int, int] | None = None
    ) -> Row:
        chunk, place = self._locate(index)
        start, stop = self._chunk(chunk)[1][place]
        if start < 0:
            return [Span(f"⋯ {stop:,} lines the same", "primary", "screen.folds")]
        return [DIFFERS] * bool(self._marks[chunk][start]) + super().row(index, pattern, current)
