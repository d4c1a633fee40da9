"""Holds the answers of models to a benchmark's items."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MIN_RELIABLE_MODELS = 40  # to conclude anything from a fit


def finite_or_none(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


@dataclass(frozen=True)
class Matrix:
    """One benchmark's answers: 1 for what the benchmark rewards, 0 for the rest, and NaN if missing."""

    name: str
    models: list[str]
    items: list[str]
    answers: Floats  # models × items
    scripted: bool = False  # some answers are a script's, or simulated
    # A model's later answers to the same items, as further rows, for how often it disagrees with itself.
    repeats: dict[str, Floats] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)  # of each item's text, where that is known

    @property
    def scores(self) -> Floats:
        """Return each model's mean over the items that it answered."""
        answered = (~np.isnan(self.answers)).sum(axis=1)
        scores: Floats = np.nansum(self.answers, axis=1) / np.where(answered, answered, np.nan)
        return scores

    def of_models(self, rows: NDArray[np.intp]) -> "Matrix":
        return replace(self, models=[self.models[row] for row in rows], answers=self.answers[rows])

    def answers_to(self, items: list[str]) -> Floats:
        """Return the answers to these items in their order, with NaN for an item that this matrix lacks."""
        columns = {item: column for column, item in enumerate(self.items)}
        padded = np.column_stack([self.answers, np.full(len(self.models), np.nan)])
        return padded[:, [columns.get(item, -1) for item in items]]


@dataclass(frozen=True)
class Correlations:
    """The correlations between abilities on several benchmarks."""

    benchmarks: list[str]
    table: Floats
    models: int | None  # behind it; a published table may not say
