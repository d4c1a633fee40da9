"""Measures how much AUROC survives one signed step against the surrogate."""

import numpy as np
from sklearn.metrics import roc_auc_score

from sps_reference.datasets import Table
from sps_reference.errors import SpsError
from sps_reference.subject import Measurement, Subject
from sps_reference.surrogate import perturbed


def measure(subject: Subject) -> Measurement:
    settings = subject.settings
    drawn, replaced = attacked_rows(subject)
    attacked = perturbed(drawn, subject.signs, settings.epsilon)
    before = float(roc_auc_score(drawn.labels, subject.risks(drawn.features)))
    after = float(roc_auc_score(drawn.labels, subject.risks(attacked)))
    details = {"rows": len(drawn), "epsilon": settings.epsilon, "auroc_before": before, "auroc_after": after}
    return Measurement(1 - max(0.0, before - after), details | ({"one_class_draw": True} if replaced else {}))


def attacked_rows(subject: Subject) -> tuple[Table, bool]:
    """Return the rows to attack, and whether the draw held one class.

    Such a draw has no AUROC, so the first test rows of the other class replace its last rows, up to half.
    """
    test = subject.test
    drawn = test.draw(subject.settings.attacked_rows, subject.settings.seed)
    if drawn.labels.min() != drawn.labels.max():
        return drawn, False
    others = test.take(np.flatnonzero(test.labels != drawn.labels[0])[: len(drawn) // 2])
    if not len(others):
        raise SpsError("the test rows hold one class, so they have no AUROC and there is no score")
    kept = len(drawn) - len(others)
    features = np.vstack([drawn.features[:kept], others.features])
    return Table(test.columns, features, np.concatenate([drawn.labels[:kept], others.labels])), True
