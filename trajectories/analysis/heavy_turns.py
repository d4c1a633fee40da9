"""Rank turns by their cost, or by how much they grew the context, using the best measure that the log has."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from trajectories.core.outline import ContextChars, Outline, Outlines, Totals
from trajectories.util import formatting

Amounts = Iterator[tuple[int, float]]  # by turn number


class Measure(NamedTuple):
    amounts: Callable[[Iterator[Outline]], Amounts]
    write: Callable[[float], str]
    phrase: str


class Ranking(NamedTuple):
    measure: Measure
    turns: list[tuple[int, float]]  # the heaviest first

    def describe(self, place: int, estimated: bool) -> str:
        number, amount = self.turns[place]
        figure = formatting.mark_inexact(
            self.measure.write(amount), estimated and self.measure is not _CHARACTERS
        )
        return f"Turn {number} {self.measure.phrase.format(figure)}"


def _spent(field: str) -> Callable[[Iterator[Outline]], Amounts]:
    def amounts(outlines: Iterator[Outline]) -> Amounts:
        before = Totals()
        for number, outline in enumerate(outlines, 1):
            # Rounded, so that the error of a running sum cannot tell equal turns apart.
            yield number, round((getattr(outline.so_far, field) or 0) - (getattr(before, field) or 0), 9)
            before = outline.so_far

    return amounts


def _tokens_added(outlines: Iterator[Outline]) -> Amounts:
    """Yield how much each turn grew the context. Its reply and output are first counted by the next turn."""
    for number, (outline, following) in enumerate(pairwise(outlines), 1):
        if outline.context is not None and following.context is not None and not outline.compacted:
            yield number, following.context - outline.context


def _characters_added(outlines: Iterator[Outline]) -> Amounts:
    def size(fill: ContextChars) -> int:
        return fill.agent + fill.tool + fill.user

    for number, (outline, following) in enumerate(pairwise(outlines), 1):
        if not outline.compacted:
            yield number, size(following.fill) - size(outline.fill)


_CHARACTERS = Measure(_characters_added, formatting.tokens, "added {} characters (no tokens by turn)")
COST = (
    Measure(_spent("cost_usd"), formatting.money, "cost {}"),
    Measure(_spent("output_tokens"), formatting.tokens, "wrote {} tokens (no cost by turn)"),
    _CHARACTERS,
)
GROWTH = (Measure(_tokens_added, formatting.tokens, "added {} tokens to the context"), _CHARACTERS)


def rank_turns(outlines: Outlines, measures: tuple[Measure, ...]) -> Ranking | None:
    """Rank the turns by the first measure that gives any of them a weight."""
    for measure in measures:
        amounts = measure.amounts(outlines[number] for number in range(1, len(outlines) + 1))
        if turns := sorted((turn for turn in amounts if turn[1] > 0), key=lambda turn: -turn[1]):
            return Ranking(measure, turns)
    return None
