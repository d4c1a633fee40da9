"""Measures how far two samples lie apart, by ranks."""

import numpy as np

from sps_reference.datasets import Floats


def separation(high: Floats, low: Floats) -> tuple[float, float]:
    """Return the AUROC of `high` against `low`, and its standard error if they do not differ."""
    ordered = np.sort(low)
    below = np.searchsorted(ordered, high, "left") + np.searchsorted(ordered, high, "right")
    error = np.sqrt((len(high) + len(low) + 1) / (12 * len(high) * len(low)))
    return float(below.mean() / (2 * len(low))), float(error)
