"""Defines the data that a report draws. It is read back from run files, so each field has bounds."""

from typing import Annotated

from msgspec import Meta, Struct

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=10**12)]


class Check(Struct, frozen=True):
    id: str
    passed: bool | None  # None where the check does not apply
    value: float | None
    message: str


class Estimate(Struct, frozen=True):
    """Holds a value with its 95% interval."""

    value: Share
    low: Share
    high: Share


class Performance(Struct, frozen=True):
    rows: Count
    positives: Count
    auroc: Estimate
    auprc: Estimate
    sensitivity: Estimate
    specificity: Estimate
    threshold: Share = 0.5


class AttackCurve(Struct, frozen=True):
    """Holds the AUROC at even steps from -2ε to +2ε. The score attacks at +ε."""

    epsilon: Annotated[float, Meta(ge=0, le=1e300)]
    auroc: Annotated[list[Share], Meta(min_length=5, max_length=65)]


class RiskBin(Struct, frozen=True):
    rows: Count
    predicted: Share
    observed: Share


class Reliability(Struct, frozen=True):
    bins: Annotated[list[RiskBin], Meta(min_length=1, max_length=20)]


class StepBin(Struct, frozen=True):
    """Counts the walks that flip after more steps than the previous bin's, and at most `last`."""

    last: Count | None  # None for those that never flip
    own_units: Count
    deviations: Count


class Flips(Struct, frozen=True):
    bins: Annotated[list[StepBin], Meta(min_length=1, max_length=20)]

    def labels(self) -> list[str]:
        firsts = [1, *((before.last or 0) + 1 for before in self.bins[:-1])]
        lasts = (each.last for each in self.bins)
        return ["never" if b is None else f"{a}–{b}" for a, b in zip(firsts, lasts, strict=True)]
