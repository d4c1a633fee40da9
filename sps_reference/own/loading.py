"""Loading a model file that the user named. Its content decides the format."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import joblib
from sklearn.base import RegressorMixin
from sklearn.pipeline import Pipeline

from sps_reference.errors import SpsError

# Whoever names such a file expects that loading it runs no code.
_NEVER_PICKLES = (".json", ".ubj", ".skops")
# skops leaves these to its caller, though ordinary pipelines, forests and boosters are made of them.
_TRUSTED = frozenset(
    {
        "numpy.dtype",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.tree._tree.Tree",
        "xgboost.core.Booster",
        "xgboost.sklearn.XGBClassifier",
    }
)
_TABLES = (".csv", ".tsv", ".xls", ".xlsx", ".parquet")
_PROBABILISTIC = ("binary:logistic", "multi:softprob")


def load_model(path: Path, trust: Collection[str] = ()) -> Any:
    """A fitted binary classifier with `predict_proba`. Loading a pickle or a joblib file runs its code."""
    try:
        return _classifier(_read(path, trust))
    except SpsError as error:
        cause = str(error)
    except ModuleNotFoundError as error:
        cause = f"it needs the module {error.name}, which is not installed beside clinsec-tui"
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0][:200]
        cause = f"{type(error).__name__}: {first_line}; "
        if path.suffix.lower() in _TABLES:
            cause = "it is a table; --model-file takes the fitted classifier, as pickle or joblib saved it"
        elif "__main__" in first_line:
            cause += "move that definition from the training script to a module on PYTHONPATH"
        else:
            cause += "it must be a whole pickle, joblib, skops or XGBoost file, from like library versions"
    raise SpsError(f"cannot load the model {path.name}: {cause}")


def _read(path: Path, trust: Collection[str]) -> Any:
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise SpsError("the file is empty")
    if start.startswith(b"PK"):
        return _skops(path, trust)
    if start.lstrip().startswith(b"{"):
        return _xgboost(bytearray(path.read_bytes().lstrip()))
    if path.suffix.lower() in _NEVER_PICKLES:
        raise SpsError(f"its content is not that of a {path.suffix} file")
    return joblib.load(path)


def _skops(path: Path, trust: Collection[str]) -> Any:
    import skops.io

    types = skops.io.get_untrusted_types(file=path)
    if unknown := [name for name in types if name not in _TRUSTED and name not in trust]:
        raise SpsError(f"it holds untrusted types; if you trust them, add --trust {','.join(unknown)}")
    return skops.io.load(path, trusted=types)


def _xgboost(content: bytearray) -> Any:
    from xgboost import XGBClassifier

    model = XGBClassifier(enable_categorical=True)
    model.load_model(content)
    if model.objective not in _PROBABILISTIC:
        raise SpsError(f"its objective, {model.objective}, gives no class probabilities")
    return model


def _classifier(model: Any) -> Any:
    kind = type(model)
    if (kind.__module__, kind.__name__) == ("xgboost.core", "Booster"):
        model = _xgboost(model.save_raw())
    if not hasattr(model, "predict_proba"):
        last = model[-1] if isinstance(model, Pipeline) else model
        fix = "save the fitted classifier itself, and one that gives probabilities"
        if isinstance(last, RegressorMixin):
            fix = "that is a regressor, and the audit is for classifiers of two classes"
        raise SpsError(f"it holds a {type(last).__name__}, which has no predict_proba; {fix}")
    if (count := len(getattr(model, "classes_", (0, 1)))) != 2:
        raise SpsError(f"it has {count} class{'es' * (count != 1)}, and the audit is for two")
    return model
