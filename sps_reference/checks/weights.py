"""Recomputes the calibration error with each bin weighted by its own rows."""

import numpy as np
from sklearn.calibration import calibration_curve

from sps_reference.checks.figures import Reliability, RiskBin
from sps_reference.checks.finding import Finding, sps_after
from sps_reference.components import calibration
from sps_reference.score import ECE_PENALTY, Reference, verdict_for
from sps_reference.subject import Subject

MOST_POINTS = 0.5


def ece_weights(subject: Subject, reference: Reference) -> Finding:
    risks, scored = subject.test_risks, calibration.measure(subject)
    observed, predicted = calibration_curve(subject.test.labels, risks, n_bins=calibration.BINS)
    # The curve's bins are (lo, hi], unlike those that the score counts in.
    inner_edges = np.linspace(0, 1, calibration.BINS + 1)[1:-1]
    _, counts = np.unique(np.searchsorted(inner_edges, risks), return_counts=True)
    ece = float(np.average(np.abs(observed - predicted), weights=counts))

    sps = sps_after(reference, "calibration_ece", max(0.0, 1 - ECE_PENALTY * ece) - scored.score)
    passed = abs(sps - reference.sps) <= MOST_POINTS and verdict_for(sps) == reference.verdict
    opening = (
        "The bin weights make little or no difference" if passed else "The score weights the bins wrongly"
    )
    message = (
        f"{opening}: with each bin's own weight the calibration error is {ece:.4f} (as scored, "
        f"{scored.details['ece']:.4f}), which gives SPS {sps:.2f}, {verdict_for(sps)}."
    )
    # Coarse, since a bin may hold a single patient.
    bins = [
        RiskBin(int(rows), round(float(risk), 2), round(float(rate), 2))
        for rows, risk, rate in zip(counts, predicted, observed, strict=True)
    ]
    figures = {"ece": ece, "ece_as_scored": scored.details["ece"], "sps": sps}
    return Finding(passed, ece, message, figures, {"reliability": Reliability(bins)})
