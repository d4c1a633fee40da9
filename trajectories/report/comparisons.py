"""Compares the completion rates of rows, within each variant."""

from dataclasses import dataclass
from itertools import combinations

from trajectories.report.records import NAME
from trajectories.report.rows import Row
from trajectories.stats.proportions import Stratum, holm, rate_difference, stratified_test

MAX_COMPARED_ROWS = 40


@dataclass
class Comparison:
    a: Row
    b: Row
    differs_in: list[str]
    strata: dict[str, Stratum]  # the variants on which both have scored runs
    difference: float
    test: str
    p: float
    p_holm: float = 1.0

    @property
    def totals(self) -> Stratum:
        return Stratum(*map(sum, zip(*self.strata.values(), strict=True)))


def comparable(rows: list[Row]) -> list[Row]:
    """Return the rows that can be compared.

    A steered run is not the model's own work, and a fork is not independent of its parent.
    """
    rated = (row for row in rows if row.measures.scored > 1 and row.measures.completion_rate is not None)
    return [row for row in rated if not {"steered", "forked"} & row.setup.keys()]


def compare(rows: list[Row]) -> list[Comparison]:
    """Compare different models under one condition, and one model's conditions and set-ups."""
    largest = sorted(comparable(rows), key=lambda row: -row.measures.scored)[:MAX_COMPARED_ROWS]
    pairs = combinations([row for row in rows if row in largest], 2)
    found = [comparison for a, b in pairs if (comparison := _comparison(a, b))]
    for comparison, p in zip(found, holm([comparison.p for comparison in found]), strict=True):
        comparison.p_holm = p
    return found


def _comparison(a: Row, b: Row) -> Comparison | None:
    differs = ["model"] * (a.model != b.model)
    differs += sorted(name for name in a.setup | b.setup if a.setup.get(name) != b.setup.get(name))
    other_model = "model" in differs or NAME in differs
    if "scripted" in differs or "scenario" in differs or (other_model and "condition" in differs):
        return None
    strata = {}
    for variant, group in a.variants.items():
        if variant is not None and variant in b.variants:
            one, other = group.measures, b.variants[variant].measures
            if one.scored and other.scored:
                strata[variant] = Stratum(one.completed or 0, one.scored, other.completed or 0, other.scored)
    counts = list(strata.values())
    return (
        Comparison(a, b, differs, strata, rate_difference(counts), *stratified_test(counts))
        if counts
        else None
    )
