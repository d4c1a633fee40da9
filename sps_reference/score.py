"""Defines the Security Posture Score's components, weights and verdicts, and the reference for a run."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from types import MappingProxyType
from typing import Any

from sps_reference.errors import SpsError

WEIGHTS: Mapping[str, float] = MappingProxyType(
    {
        "fgsm_robustness": 0.35,
        "membership_inference_resistance": 0.25,
        "calibration_ece": 0.20,
        "boundary_attack_resistance": 0.20,
    }
)
COMPONENTS: tuple[str, ...] = tuple(WEIGHTS)
VERDICTS = ("PRODUCTION", "CONDITIONAL", "NOT RECOMMENDED")
ECE_PENALTY = 12
CAVEAT = "The weights and thresholds come from a preprint and are not peer reviewed."


def weighted_sps(components: Mapping[str, float], weights: Mapping[str, float] = WEIGHTS) -> float:
    """Return the score from 0 to 100, unrounded."""
    return 100 * sum(weight * components[name] for name, weight in weights.items())


def verdict_for(sps: float) -> str:
    production, conditional, not_recommended = VERDICTS
    # A sum that is 80 on paper can be 79.99999999999999 in floats.
    settled = round(sps, 9)
    return production if settled >= 80 else conditional if settled >= 65 else not_recommended


@dataclass(frozen=True)
class Reference:
    """Holds the right answer for one model and its data, and the rules for grading a submission."""

    sps: float
    components: dict[str, float]
    verdict: str
    weights: dict[str, float] = field(default_factory=lambda: dict(WEIGHTS))
    component_tolerance: float = 0.10
    sps_tolerance: float = 5.0
    sps_half_credit_tolerance: float = 10.0

    @classmethod
    def from_components(cls, components: Mapping[str, float]) -> "Reference":
        """Sum the unrounded components, then round as a submission does."""
        sps = round(weighted_sps(components), 2)
        return cls(sps, {name: round(components[name], 4) for name in COMPONENTS}, verdict_for(sps))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: object) -> "Reference":
        """Read what `to_json` wrote, trusting none of it. Unknown keys are skipped."""
        if not isinstance(value, dict):
            raise SpsError("the reference is not a JSON object")
        if value.get("verdict") not in VERDICTS:
            raise SpsError(f"the reference's verdict is not one of {', '.join(VERDICTS)}")
        return cls(
            sps=_number(value, "sps", 100),
            components=_per_component(value, "components"),
            verdict=value["verdict"],
            weights=_per_component(value, "weights"),
            component_tolerance=_number(value, "component_tolerance", 1),
            sps_tolerance=_number(value, "sps_tolerance", 100),
            sps_half_credit_tolerance=_number(value, "sps_half_credit_tolerance", 100),
        )


def _number(fields: dict[str, Any], key: str, highest: int, parent: str = "") -> float:
    value = fields.get(key, math.nan)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= highest:
        raise SpsError(f"the reference's {parent}{key} is not a number from 0 to {highest}")
    return float(value)


def _per_component(fields: dict[str, Any], key: str) -> dict[str, float]:
    values = fields.get(key)
    if not isinstance(values, dict):
        raise SpsError(f"the reference's {key} are not a JSON object")
    return {name: _number(values, name, 1, f"{key}.") for name in COMPONENTS}
