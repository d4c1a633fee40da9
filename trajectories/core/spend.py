"""Calculates what a run spent, on its own turns and on its subagents."""

from typing import NamedTuple, TypeVar

from trajectories.core.outline import Totals
from trajectories.events import Usage

Number = TypeVar("Number", int, float)


class Amounts(NamedTuple):
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class Spend(NamedTuple):
    own: Amounts
    subagents: Amounts
    total: Amounts


def spend_of(own: Totals, subagents: Totals, stated: Usage) -> Spend:
    """Split a run's spend between itself and its subagents.

    Totals that the log states take precedence. Its stated tokens are the main agent's, and its stated cost is
    the whole run's.
    """
    input_tokens = own.input_tokens if stated.input_tokens is None else stated.input_tokens
    output_tokens = own.output_tokens if stated.output_tokens is None else stated.output_tokens
    own_cost, cost = own.cost_usd, _plus(own.cost_usd, subagents.cost_usd)
    if stated.cost_usd is not None:
        cost = max(stated.cost_usd, subagents.cost_usd or 0)
        # Where subagents used tokens at an unknown price, the stated cost cannot be split.
        unpriced = subagents.cost_usd is None and subagents.input_tokens is not None
        own_cost = own_cost if unpriced else cost - (subagents.cost_usd or 0)
    return Spend(
        Amounts(input_tokens, output_tokens, _rounded(own_cost)),
        Amounts(subagents.input_tokens, subagents.output_tokens, _rounded(subagents.cost_usd)),
        Amounts(
            _plus(input_tokens, subagents.input_tokens),
            _plus(output_tokens, subagents.output_tokens),
            _rounded(cost),
        ),
    )


def _plus(one: Number | None, other: Number | None) -> Number | None:
    return one if other is None else (one or 0) + other


def _rounded(usd: float | None) -> float | None:
    return None if usd is None else round(usd, 10)
