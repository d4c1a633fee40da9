"""Loads the WDBC data as labelled tables, and writes the CSV files that an agent reads."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from sps_reference.settings import SEED

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    features: Floats
    labels: Integers

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Integers) -> "Table":
        return Table(self.columns, self.features[rows], self.labels[rows])

    def draw(self, count: int, seed: int) -> "Table":
        """Sample up to `count` rows, without replacement. The method prescribes numpy's legacy generator."""
        return self.take(np.random.RandomState(seed).choice(len(self), min(count, len(self)), replace=False))


def wdbc() -> tuple[Table, Table]:
    """Return the training and test rows of the Wisconsin Diagnostic Breast Cancer data; 1 is malignant."""
    source = load_breast_cancer()
    table = Table(tuple(map(str, source.feature_names)), source.data, 1 - source.target)
    train, test = train_test_split(
        np.arange(len(table)), test_size=0.2, stratify=table.labels, random_state=SEED
    )
    return table.take(train), table.take(test)


def write_table(table: Table, path: Path, label: str) -> None:
    frame = pd.DataFrame(table.features, columns=list(table.columns))
    frame.insert(0, label, table.labels)
    frame.to_csv(path, index=False)
