"""Holds the values that M.

O. Eniolade (2026) published. They are shown for comparison and grade no run of ours.
"""

from sps_reference.score import COMPONENTS, Reference, verdict_for


def _published(sps: float, *components: float) -> Reference:
    return Reference(sps, dict(zip(COMPONENTS, components, strict=True)), verdict_for(sps))


PUBLISHED = {
    "baseline": _published(56.84, 0.0043, 0.9912, 0.6219, 0.9738),
    "calibrated": _published(71.21, 0.5208, 1.0, 0.3990, 1.0),
    "hardened": _published(90.41, 1.0, 0.9825, 0.5438, 0.9988),
    "mimic_baseline": _published(55.60, 0.7669, 0.9650, 0.0, 0.2318),
    "mimic_calibrated": _published(59.60, 0.3238, 1.0, 0.7477, 0.4156),
    "mimic_hardened": _published(77.71, 1.0, 1.0, 0.4457, 0.4398),
}
