"""Finds the columns that a model was fitted with, but drops unread."""

from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from sps_reference.own.parts import inner_models, library_of, working_steps


def used_positions(part: Any, positions: list[int]) -> set[int]:
    """Return those of the columns at `positions` that the part may read."""
    if isinstance(part, str):
        return set() if part == "drop" else set(positions)
    if library_of(part) != "sklearn":
        # A class of the user's own may read anything, whatever it inherits.
        readers = []
    elif isinstance(part, Pipeline):
        readers = working_steps(part)[:1]
    elif isinstance(part, FeatureUnion):
        readers = [inner for _, inner in part.transformer_list]
    elif isinstance(part, ColumnTransformer) and hasattr(part, "_transformer_to_input_indices"):
        return {
            used
            for name, indices in part._transformer_to_input_indices.items()
            for used in used_positions(part.named_transformers_.get(name), [positions[at] for at in indices])
        }
    elif not isinstance(part, FrozenEstimator) and getattr(part, "passthrough", False):
        readers = []  # the last model of such a stack gets every column
    else:
        readers = inner_models(part)
    if not readers:
        return set(positions)
    return {used for reader in readers for used in used_positions(reader, positions)}
