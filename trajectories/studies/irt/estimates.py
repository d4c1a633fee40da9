"""Derives the estimates for each item and each model from a fit."""

import numpy as np
from msgspec import Struct

from trajectories.stats.proportions import Z_95
from trajectories.studies.irt.matrix import Floats, Matrix, finite_or_none
from trajectories.studies.irt.model import Calibration

_MIN_CORRELATION = 0.05


class Item(Struct):
    item: str
    a: float
    d: float
    b: float | None  # the ability at which it is even odds
    n: int
    rate: float | None
    correlation: float | None  # with the ability that the other items show


class Ability(Struct):
    model: str
    ability: float
    se: float
    interval: tuple[float, float]
    score: float
    n: int


class Uninformative(Struct):
    item: str
    reason: str


def abilities_of(matrix: Matrix, calibration: Calibration) -> list[Ability]:
    values, errors = calibration.abilities(matrix.answers_to(calibration.items))
    counts = (~np.isnan(matrix.answers)).sum(axis=1)
    rows = zip(
        matrix.models, values.tolist(), errors.tolist(), matrix.scores.tolist(), counts.tolist(), strict=True
    )
    found = [Ability(m, x, se, (x - Z_95 * se, x + Z_95 * se), score, n) for m, x, se, score, n in rows if n]
    return sorted(found, key=lambda row: -row.ability)


def items_of(matrix: Matrix, calibration: Calibration) -> list[Item]:
    answers = matrix.answers_to(calibration.items)
    counts = (~np.isnan(answers)).sum(axis=0)
    with np.errstate(all="ignore"):
        rates, places = np.nansum(answers, axis=0) / counts, -calibration.d / calibration.a
        correlations = _item_rest_correlations(answers, calibration)
    return [
        Item(
            item,
            float(calibration.a[j]),
            float(calibration.d[j]),
            finite_or_none(places[j]),
            int(counts[j]),
            finite_or_none(rates[j]),
            finite_or_none(correlations[j]),
        )
        for j, item in enumerate(calibration.items)
    ]


def _item_rest_correlations(answers: Floats, calibration: Calibration) -> Floats:
    """Correlate each item with the ability that the other items show.

    The prior keeps every a above 0, so a alone cannot reveal an item that runs the wrong way.
    """
    abilities, errors = calibration.abilities(answers)
    pull = calibration.a * (answers - calibration.probabilities(abilities))
    # One Newton step takes the item's own answer out of the ability.
    rest = abilities[:, None] - pull / (errors[:, None] ** -2 - calibration.information(abilities))
    counts = (~np.isnan(answers)).sum(axis=0)
    x, y = (values - np.nansum(values, axis=0) / counts for values in (answers, rest))
    found: Floats = np.nansum(x * y, axis=0) / np.sqrt(np.nansum(x**2, axis=0) * np.nansum(y**2, axis=0))
    return found


def uninformative(calibration: Calibration, items: list[Item]) -> list[Uninformative]:
    flat = [item for item in items if item.correlation is not None and item.correlation < _MIN_CORRELATION]
    flat.sort(key=lambda item: item.correlation or 0)
    return [
        *(Uninformative(item.item, "does not rise with ability") for item in flat),
        *(Uninformative(item, f"always {answer:.0f}") for item, answer in calibration.constant.items()),
    ]
