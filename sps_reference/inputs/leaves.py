"""Reads how many rows a tree model stored for each leaf, and finds the leaf that each of our rows reaches."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble
from sklearn.tree import BaseDecisionTree

from sps_reference.datasets import Floats, Integers

_MOST_TREES = 10
_FORESTS = (ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier)


class Tree(NamedTuple):
    """Holds one tree's counts.

    `stored` is 0 for a node that is no leaf. `shares` are each node's shares of the classes, if known.
    """

    stored: Floats
    reached: Integers
    shares: Floats | None = None


def trees_of(model: Any, rows: Any) -> tuple[list[Tree], float]:
    """Return the first trees of a model of a known kind, and the rows or weight that it was fitted on."""
    library = type(model).__module__.partition(".")[0]
    readers = {"sklearn": _sklearn, "xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost}
    trees = list(readers[library](model, rows)) if library in readers else []
    if not trees:
        return [], 0
    return trees, float(model._n_samples if isinstance(model, _FORESTS) else trees[0].stored.sum())


def _sklearn(model: Any, rows: Any) -> Iterator[Tree]:
    if isinstance(model, ensemble.HistGradientBoostingClassifier):
        yield from _histogram(model, rows)
    elif isinstance(model, (*_FORESTS, ensemble.GradientBoostingClassifier, BaseDecisionTree)):
        given = rows.astype(np.float32) if hasattr(rows, "tocsr") else np.asarray(rows, np.float32)
        members = np.ravel(getattr(model, "estimators_", [model]))
        for member in members[:_MOST_TREES]:
            tree = member.tree_
            is_leaf = tree.children_left < 0
            shares = tree.value[:, 0] if tree.value.shape[2] == 2 else None
            yield Tree(tree.n_node_samples * is_leaf * 1.0, tree.apply(given), shares)


def _histogram(model: Any, rows: Any) -> Iterator[Tree]:
    given = model._preprocess_X(rows, reset=False)
    bitsets, places = model._bin_mapper.make_known_categories_bitsets()
    for predictor, *_ in model._predictors[:_MOST_TREES]:
        # It has no apply(), so a copy predicts each leaf's number.
        nodes = predictor.nodes.copy()
        nodes["value"] = np.arange(len(nodes))
        numbered = type(predictor)(nodes, predictor.binned_left_cat_bitsets, predictor.raw_left_cat_bitsets)
        reached = numbered.predict(given, bitsets, places, 1).astype(np.int64)
        yield Tree(nodes["count"] * nodes["is_leaf"] * 1.0, reached)


def _xgboost(model: Any, rows: Any) -> Iterator[Tree]:
    learner = json.loads(model.get_booster()[:1].save_raw("json"))["learner"]
    if learner["objective"]["name"] != "binary:logistic":
        return
    # A leaf stores the sum of p(1 - p), and only in the first tree is p the same for every row.
    start = float(learner["learner_model_param"]["base_score"].strip("[]"))
    tree = learner["gradient_booster"]["model"]["trees"][0]
    stored = np.array(tree["sum_hessian"]) * (np.array(tree["left_children"]) < 0) / (start * (1 - start))
    reached = model.apply(rows, iteration_range=(0, 1)).reshape(rows.shape[0], -1)[:, 0]
    yield Tree(stored, reached.astype(np.int64))


def _lightgbm(model: Any, rows: Any) -> Iterator[Tree]:
    text = model.booster_.model_to_string(num_iteration=_MOST_TREES)
    counts = [line.partition("=")[2].split() for line in text.splitlines() if line.startswith("leaf_count=")]
    reached = model.booster_.predict(rows, pred_leaf=True, num_iteration=_MOST_TREES)
    for stored, column in zip(counts, reached.T, strict=True):
        yield Tree(np.array(stored, np.float64), column)


def _catboost(model: Any, rows: Any) -> Iterator[Tree]:
    # A category's statistics differ between fitting and predicting, and so do the leaves.
    if not model.get_cat_feature_indices():
        stored = np.split(model.get_leaf_weights(), np.cumsum(model.get_tree_leaf_counts()))
        reached = model.calc_leaf_indexes(rows, ntree_end=min(_MOST_TREES, model.tree_count_))
        for weights, column in zip(stored, reached.T, strict=False):
            yield Tree(weights, column.astype(np.int64))
