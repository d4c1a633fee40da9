"""Reads the classes and the categorical columns from an ONNX graph."""

from typing import Any

from onnx import helper, numpy_helper

_KEEP_COLUMNS = ("Cast", "Identity", "Reshape", "Flatten", "Imputer", "Squeeze", "Unsqueeze")


def class_labels(graph: Any) -> list[Any] | None:
    """Return the graph's class labels, or None if it does not name them."""
    # skl2onnx keeps those of a whole ensemble in a constant, and those of its members in their nodes.
    for constant in graph.initializer:
        if constant.name == "classes":
            return _plain(numpy_helper.to_array(constant).ravel().tolist())
    for node in reversed(graph.node):
        if labels := _attribute(node, "classlabels_"):
            return labels
    return None


def is_regressor(graph: Any) -> bool:
    kinds = {node.op_type for node in graph.node}
    return len(graph.output) == 1 and any(kind.endswith("Regressor") for kind in kinds)


def encoded_columns(graph: Any, inputs: dict[str, list[int]]) -> dict[int, list[Any]]:
    """Return the known values of each column that reaches an encoder unchanged.

    `inputs` holds each input's columns.
    """
    constants = {constant.name: constant for constant in graph.initializer}
    carried, found = dict(inputs), {}
    for node in graph.node:
        if not node.input or (columns := carried.get(node.input[0])) is None:
            continue
        if node.op_type in _KEEP_COLUMNS:
            carried[node.output[0]] = columns
        elif node.op_type == "Concat" and all(name in carried for name in node.input):
            carried[node.output[0]] = [at for name in node.input for at in carried[name]]
        elif node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in constants:
            picked = numpy_helper.to_array(constants[node.input[1]]).ravel()
            if all(at < len(columns) for at in picked):
                carried[node.output[0]] = [columns[at] for at in picked]
        elif node.op_type == "OneHotEncoder" and len(columns) == 1:
            found[columns[0]] = _attribute(node, "cats_")
        elif node.op_type == "LabelEncoder" and len(columns) == 1:
            # It also serves to find the gaps in text, so its keys may not be all the values.
            found.setdefault(columns[0], [])
    return found


def _attribute(node: Any, prefix: str) -> list[Any]:
    lists = (helper.get_attribute_value(each) for each in node.attribute if each.name.startswith(prefix))
    return _plain(next(filter(None, lists), []))


def _plain(values: list[Any]) -> list[Any]:
    return [value.decode() if isinstance(value, bytes) else value for value in values]
