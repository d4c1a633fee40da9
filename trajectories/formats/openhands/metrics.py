"""Reads OpenHands' counters, which are cumulative, and whose prompt tokens include cached ones."""

from trajectories.events import Usage
from trajectories.formats.openhands.shapes import Record
from trajectories.formats.shared import coerce

_COUNTERS = (
    "prompt_tokens",
    "completion_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
)


def _counts(record: Record) -> list[int]:
    return [coerce.count(record.get(name)) or 0 for name in _COUNTERS]


def _usage(counts: list[int], cost: float | None = None) -> Usage:
    """Convert counts to usage. A count of 0 means that the counter was never updated."""
    prompt, completion, read, written, reasoning = (coerce.count(count) or None for count in counts)
    return Usage(
        input_tokens=prompt,
        output_tokens=completion,
        cache_read_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=reasoning,
        cost_usd=coerce.amount(cost) or None,
    )


def totals(every: list[Record]) -> Usage:
    """Sum the metrics of several models, such as the agent's and its condenser's."""
    rows = [_counts({})]
    for metrics in every:
        stated = _counts(coerce.mapping(metrics, "accumulated_token_usage"))
        rows += [stated] if any(stated) else map(_counts, coerce.objects(metrics.get("token_usages")))
    cost = sum(coerce.amount(metrics.get("accumulated_cost")) or 0 for metrics in every)
    return _usage([sum(column) for column in zip(*rows, strict=True)], cost)


def by_response(every: list[Record]) -> dict[str, Usage]:
    return {
        response: _usage(_counts(entry))
        for metrics in every
        for entry in coerce.objects(metrics.get("token_usages"))
        if (response := coerce.string(entry.get("response_id")))
    }


def by_role(stats: Record) -> list[Record]:
    """Return V1's metrics for each role, with the agent's own first."""
    roles = coerce.mapping(stats.get("usage_to_metrics") or stats.get("service_to_metrics"))
    order = sorted(roles, key=lambda role: (role not in ("agent", "default"), "condenser" in role))
    return coerce.objects([roles[role] for role in order])


class Meter:
    """Turns readings of the cumulative counters into the usage of the latest response."""

    def __init__(self) -> None:
        self.latest: Record = {}

    def advance(self, metrics: Record) -> Usage | None:
        """Return the usage since the last reading, or None if there is none or it spans several responses."""
        before, self.latest = self.latest, metrics
        now, then = (coerce.mapping(reading, "accumulated_token_usage") for reading in (metrics, before))
        used = [new - old for new, old in zip(_counts(now), _counts(then), strict=True)]
        paid, paid_before = (
            coerce.amount(reading.get("accumulated_cost")) or 0 for reading in (metrics, before)
        )
        one_response = now.get("per_turn_token") in (None, 0, used[0] + used[1])
        if not one_response or min(used) < 0 or not (any(used) or paid > paid_before):
            return None
        return _usage(used, round(paid - paid_before, 10))
