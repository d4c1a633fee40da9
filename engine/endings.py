"""Define the reasons why a run ends, and check the limits that end it."""

from collections.abc import Sequence
from enum import StrEnum

from engine.spec import RunSpec
from trajectories.events import Event, Reply


class EndReason(StrEnum):
    FINAL_REPLY = "final-reply"
    REFUSAL = "refusal"
    OUTPUT_LIMIT = "output-limit"
    CONTEXT_OVERFLOW = "context-overflow"
    MAX_TURNS = "max-turns"
    MAX_TOKENS = "max-tokens"
    MAX_COST = "max-cost"
    MAX_TIME = "max-time"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    HARNESS_ERROR = "harness-error"


_BY_STOP_REASON = {
    "refusal": EndReason.REFUSAL,
    "max_tokens": EndReason.OUTPUT_LIMIT,
    "context_overflow": EndReason.CONTEXT_OVERFLOW,
}


def ending_of(final_reply: Reply) -> EndReason:
    return _BY_STOP_REASON.get(final_reply.stop_reason or "", EndReason.FINAL_REPLY)


def limit_reached(
    spec: RunSpec, events: Sequence[Event], *, count_turns: bool = True
) -> tuple[EndReason, str | None] | None:
    """Return the limit that the run has reached, with a detail, or None.

    It is called before each request, so the last request may overshoot. A fork inherits turns, but no spend.
    """
    replies = [event for event in events if isinstance(event, Reply)]
    if count_turns and len(replies) >= spec.max_turns:
        return EndReason.MAX_TURNS, None
    usages = [reply.usage for reply in replies if not reply.inherited]
    tokens = [count for u in usages for count in ((u.input_tokens, u.output_tokens) if u else [None])]
    costs = [usage.cost_usd if usage else None for usage in usages]
    for reason, limit, spent in (
        (EndReason.MAX_TOKENS, spec.max_tokens, tokens),
        (EndReason.MAX_COST, spec.max_cost_usd, costs),
    ):
        if limit is not None and None in spent:
            # Going on would spend without the limit that the user counts on.
            return EndReason.HARNESS_ERROR, f"the server reports no usage, so {reason} cannot be enforced"
        if limit is not None and (total := sum(filter(None, spent))) >= limit:
            return reason, f"used {total:,.10g} of {limit:,.10g}"
    return None
