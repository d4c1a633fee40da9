"""Signs that an audit was given the wrong thing. They change no score."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from sps_reference.datasets import Table
from sps_reference.own.wording import rows_where
from sps_reference.subject import Subject

_BACKWARDS = 0.35
# A risk of 0.5 for everyone has a Brier score of 0.25, and a model beats that on the rows that it learnt.
_UNFITTED = 0.3
_MOST_ROWS = 5_000


def cautions(subject: Subject) -> Iterator[str]:
    shared = _hashes(subject.test).isin(_hashes(subject.train))
    if shared.all():
        yield (
            "train and test overlap: every test row is a training row, so the score says nothing about new "
            "patients or about privacy; give --test rows that the model has not seen"
        )
    elif shared.any():
        yield (
            f"train and test overlap: {shared.sum():,} of {len(shared):,} test rows equal a training row "
            f"({rows_where(shared)}), which can flatter the model and hide membership leaks"
        )
    if len(subject.test) > len(subject.train):
        yield (
            f"there are more test rows ({len(subject.test):,}) than training rows ({len(subject.train):,}); "
            "check that --train and --test are not swapped"
        )
    if (auroc := roc_auc_score(subject.test.labels, subject.test_risks)) < _BACKWARDS:
        yield (
            f"the model ranks the classes backwards (AUROC {auroc:.2f}); check --positive and "
            "--positive-class, and the order of the columns"
        )
    elif (brier := _training_error(subject)) > _UNFITTED:
        yield (
            f"the model does worse than a coin on its own training rows (Brier score {brier:.2f}); check the "
            "columns' order and units, and that the model file includes any scaling"
        )


def _training_error(subject: Subject) -> float:
    drawn = subject.train.draw(_MOST_ROWS, subject.settings.seed)
    return float(np.mean((subject.risks(drawn.features) - drawn.labels) ** 2))


def _hashes(table: Table) -> pd.Series:
    return pd.util.hash_pandas_object(pd.DataFrame(table.features).assign(label=table.labels), index=False)
