"""Runs an ONNX graph as a classifier, with onnxruntime."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils import ClassifierTags, Tags, TargetTags

from sps_reference.datasets import Floats
from sps_reference.errors import SpsError
from sps_reference.own.classes import normalise_label

_TYPES: dict[str, Any] = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
    "tensor(bool)": np.bool_,
    "tensor(string)": object,
}
# How far a sum of float32 votes may stray beyond 0 and 1.
_ROUNDING = 1e-5


class _Input(NamedTuple):
    name: str
    dtype: Any
    columns: list[int]
    is_flat: bool


class OnnxClassifier:
    """Takes a DataFrame if the graph has an input for each column, else an array. It cannot be refitted."""

    def __init__(self, content: bytes) -> None:
        import onnx
        import onnxruntime

        from sps_reference.own import onnx_graph

        self._content = content
        graph = onnx.load_model_from_string(content).graph
        if any(constant.external_data for constant in graph.initializer):
            raise SpsError("it keeps its weights in other files; save it as one file")
        if onnx_graph.is_regressor(graph):
            raise SpsError("it is a regressor, and the audit is for classifiers")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its messages may quote a row
        # Threads add trees up in an order that varies, and with it the last digit.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])

        given = self._session.get_inputs()
        self._inputs = _inputs(given)
        self._row_by_row = any(each.shape[0] == 1 for each in given)
        self.n_features_in_ = sum(len(each.columns) for each in self._inputs)
        if self.n_features_in_ == len(given) > 1:
            self.feature_names_in_ = np.array([each.name for each in given], dtype=object)
        output = _probabilities(self._session.get_outputs())
        self._output: str = output.name
        width = output.shape[1] if len(output.shape) == 2 and isinstance(output.shape[1], int) else 2
        self.classes_ = np.array(onnx_graph.class_labels(graph) or range(max(width, 2)))
        # The values that it knows, for each column that it takes as categories.
        self.levels: dict[int, list[Any]] = {
            at: [] for each in self._inputs if each.dtype is object for at in each.columns
        } | onnx_graph.encoded_columns(graph, {each.name: each.columns for each in self._inputs})

    def predict_proba(self, rows: pd.DataFrame | Floats) -> Floats:
        table = pd.DataFrame(rows)
        if isinstance(rows, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            table = table[list(self.feature_names_in_)]
        feed = {each.name: _tensor(table.iloc[:, each.columns], each) for each in self._inputs}
        batches = [slice(at, at + 1) for at in range(len(table))] if self._row_by_row else [slice(None)]
        found = np.vstack(
            [self._run({name: cells[part] for name, cells in feed.items()}) for part in batches]
        )
        if found.shape[1] == 1:
            found = np.hstack([1 - found, found])
        if (np.abs(found - 0.5) > 0.5 + _ROUNDING).any():
            raise SpsError(
                f"the model's output {self._output!r} is not from 0 to 1; export it with its final sigmoid "
                "or softmax"
            )
        return found.clip(0, 1)

    def _run(self, feed: dict[str, Any]) -> Floats:
        try:
            [found] = self._session.run([self._output], feed)
        except Exception as error:
            # Its own message may quote a value.
            raise ValueError(f"onnxruntime raises {type(error).__name__}") from None
        if isinstance(found, list):
            classes = self.classes_.tolist()
            found = [[row[label] for label in classes] for row in found]
        return np.asarray(found, dtype=np.float64).reshape(len(found), -1)

    def __reduce__(self) -> tuple[type[Self], tuple[bytes]]:
        return type(self), (self._content,)

    # A Pipeline asks these of its last step.
    def fit(self, *given: object) -> Self:
        raise TypeError("an ONNX model cannot be refitted")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())


def _inputs(given: list[Any]) -> list[_Input]:
    inputs, start = [], 0
    for each in given:
        width = 1 if len(each.shape) == 1 else each.shape[1] if len(each.shape) == 2 else None
        if each.type not in _TYPES or not isinstance(width, int):
            raise SpsError(
                f"its input {each.name!r} is a {each.type} of shape {each.shape}, and the audit needs rows "
                "of a stated number of columns"
            )
        inputs.append(
            _Input(each.name, _TYPES[each.type], list(range(start, start + width)), len(each.shape) == 1)
        )
        start += width
    return inputs


def _probabilities(outputs: list[Any]) -> Any:
    fitting = [each for each in outputs if "float" in each.type or "double" in each.type]
    fitting = [each for each in fitting if "prob" in each.name.lower()] or fitting
    if len(fitting) != 1:
        names = ", ".join(repr(each.name) for each in outputs)
        raise SpsError(f"its outputs are {names}; export it with one that is named 'probabilities'")
    return fitting[0]


def _tensor(table: pd.DataFrame, given: _Input) -> Any:
    cells: Any
    if given.dtype is object:
        # skl2onnx's imputers take the empty text for a gap.
        cells = table.map(
            lambda cell: cell if isinstance(cell, str) else "" if pd.isna(cell) else normalise_label(cell)
        )
        cells = cells.to_numpy(object)
    else:
        cells = table.to_numpy(np.float64)
        if not np.issubdtype(given.dtype, np.floating):
            if np.isnan(cells).any():
                raise ValueError(f"input {given.name!r} takes whole numbers, and no gaps")
            # An attack makes fractions, and a cast alone would move them all toward zero.
            cells = cells.round()
    return cells.astype(given.dtype).ravel() if given.is_flat else cells.astype(given.dtype)
