"""Converts the tables and the model that an agent gets into the plain floats that the components use."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sps_reference.datasets import Floats, Table
from sps_reference.errors import SpsError
from sps_reference.layout import Layout
from sps_reference.own.names import chosen_columns
from sps_reference.settings import Settings
from sps_reference.subject import Subject


@dataclass(frozen=True)
class Adapter:
    """Gives a model the rows in the form that it was fitted on, and puts its positive class second."""

    model: Any
    layout: Layout
    columns: tuple[str, ...]
    levels: dict[str, pd.Index]

    def predict_proba(self, features: Floats, /) -> Floats:
        try:
            found = probabilities_of(self.model, self._given(features), self.layout.takes_frames)
        except Exception as error:
            # An own model has by now accepted both tables as they are.
            raise SpsError(
                f"the model refuses rows that an attack changed ({error}); "
                "name columns that cannot take any number with --fixed or --categorical"
            ) from None
        return found if self.layout.positive_index else found[:, ::-1]

    def alarms(self, features: Floats) -> NDArray[np.bool_]:
        """Return where the model's own `predict` gives the positive class."""
        return np.ravel(self.model.predict(self._given(features))) == self._classes()[1]  # type: ignore[no-any-return]

    def refitted(self, unfitted: Any, table: Table) -> "Adapter":
        """Fit another model on these rows, given as this one's were."""
        model = unfitted.fit(self._given(table.features), self._classes()[table.labels])
        return replace(self, model=model)

    def _classes(self) -> NDArray[Any]:
        """Return the model's names for the negative and the positive class."""
        classes = np.asarray(getattr(self.model, "classes_", (0, 1)))
        return classes if self.layout.positive_index else classes[::-1]

    def _given(self, features: Floats) -> pd.DataFrame | Floats:
        if not self.levels and not self.layout.takes_frames:
            return features.copy()
        frame = self._decoded(features)
        return frame if self.layout.takes_frames else np.asarray(frame)

    def _decoded(self, features: Floats) -> pd.DataFrame:
        frame = pd.DataFrame(features, columns=list(self.columns), copy=True)
        for name, levels in self.levels.items():
            frame[name] = pd.Series(levels).reindex(frame[name].fillna(-1).astype(int)).to_numpy()
        return frame


def probabilities_of(model: Any, rows: pd.DataFrame | Floats, takes_frames: bool, classes: int = 2) -> Floats:
    found: Floats = np.asarray(model.predict_proba(rows if takes_frames else np.asarray(rows)))
    if found.shape != (len(rows), classes):
        raise ValueError(
            f"predict_proba gives shape {found.shape}, not {classes} columns for {len(rows)} rows"
        )
    if not ((found >= 0) & (found <= 1)).all():
        raise ValueError("predict_proba gives values that are not from 0 to 1")
    return found


def subject_of(
    model: Any, train: pd.DataFrame, test: pd.DataFrame, label: str, settings: Settings, layout: Layout
) -> Subject:
    columns = tuple(name for name in train.columns if name != label)
    fixed = chosen_columns("--fixed", layout.fixed, columns)
    levels = {name: levels_of(pd.concat([train[name], test[name]])) for name in layout.categorical}

    def table(frame: pd.DataFrame) -> Table:
        ranks = {name: known.get_indexer(pd.Index(frame[name])) for name, known in levels.items()}
        coded = frame.assign(**{name: np.where(rank < 0, np.nan, rank) for name, rank in ranks.items()})
        features = np.ascontiguousarray(coded[list(columns)].to_numpy(np.float64))
        return Table(columns, features, frame[label].to_numpy(np.int64))

    adapter = Adapter(model, layout, columns, levels)
    subject = Subject(adapter, table(train), table(test), settings, fixed, layout.categorical)
    if not subject.movable.any():
        raise SpsError("every column is categorical or fixed, so no attack is possible and there is no score")
    return subject


def levels_of(column: pd.Series) -> pd.Index:
    levels: pd.Index = pd.Index(sorted(column.dropna().unique()))
    return levels
