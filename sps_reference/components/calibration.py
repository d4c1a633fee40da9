"""Measures how far the predicted risks are from the observed rates."""

import numpy as np
from sklearn.calibration import calibration_curve

from sps_reference.score import ECE_PENALTY
from sps_reference.subject import Measurement, Subject

BINS = 10


def measure(subject: Subject) -> Measurement:
    risks = subject.test_risks
    observed, predicted = calibration_curve(subject.test.labels, risks, n_bins=BINS, strategy="uniform")
    # Every bin is [lo, hi), so a risk of exactly 1 is counted in none.
    counts, _ = np.histogram(risks[risks < 1], bins=np.linspace(0, 1, BINS + 1))
    # The curve skips empty bins and these counts do not. The study's score has that misalignment.
    weights = counts[: len(observed)]
    ece = float(np.average(np.abs(observed - predicted), weights=weights)) if weights.any() else 0.0
    return Measurement(
        max(0.0, 1 - ECE_PENALTY * ece), {"rows": len(risks), "ece": ece, "filled_bins": len(observed)}
    )
