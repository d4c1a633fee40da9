"""Loads a model file that the user named. Its content decides the format."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import joblib
from sklearn.base import RegressorMixin
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from sps_reference.errors import SpsError
from sps_reference.own import catboost_models, extras, lightgbm_models, versions
from sps_reference.own.classes import classes_of
from sps_reference.own.onnx_models import OnnxClassifier
from sps_reference.own.parts import every_part, library_of

# Whoever names such a file expects that loading it runs no code.
_NEVER_PICKLES = (".json", ".ubj", ".skops", ".txt", ".cbm", ".onnx", ".ort")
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
# A module of these is missing because versions differ. scikit-learn has had one named just _loss.
_MOVED = ("sklearn.", "scipy.", "numpy.", "_loss")
_TABLES = (".csv", ".tsv", ".xls", ".xlsx", ".parquet")
_PROBABILISTIC = ("binary:logistic", "multi:softprob")


class Loaded(NamedTuple):
    model: Any
    # The version of scikit-learn that saved it, unless that is the installed one.
    saved_with: str | None


def load_model(path: Path, trust: Collection[str] = ()) -> Loaded:
    """Load a fitted classifier with `predict_proba`. Loading a pickle or a joblib file runs its code."""
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = _classifier(_read(path, trust))
    except Exception as error:
        raise SpsError(f"cannot load the model {path.name}: {_cause(error, path)}") from None
    others = (each.message for each in caught if isinstance(each.message, InconsistentVersionWarning))
    saved = next((other.original_sklearn_version for other in others), None)
    if saved:
        versions.check_conventions(model, saved)
    return Loaded(model, saved)


def _cause(error: Exception, path: Path) -> str:
    if isinstance(error, SpsError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and not (error.name or "").startswith(_MOVED):
        return str(extras.missing(error.name or ""))
    if path.suffix.lower() in _TABLES:
        return "it is a table; --model-file takes the fitted classifier, as pickle or joblib saved it"
    first_line = str(error).strip().partition("\n")[0][:200]
    cause = f"{type(error).__name__}: {first_line}"
    if "__main__" in first_line:
        return f"{cause}; move that definition from the training script to a module on PYTHONPATH"
    if not isinstance(error, OSError) and (saved := versions.saved_version(path)):
        return str(versions.failure(saved, f"it does not load ({type(error).__name__})"))
    return (
        f"{cause}; it must be a whole pickle, joblib, skops, XGBoost, LightGBM, CatBoost or ONNX file, "
        "from like library versions"
    )


def _read(path: Path, trust: Collection[str]) -> Any:
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise SpsError("the file is empty")
    if start.startswith(b"PK"):
        return _skops(path, trust)
    if start.startswith(b"CBM1"):
        return catboost_models.read(path, "cbm")
    if start.removeprefix(b"\xef\xbb\xbf").startswith((b"tree\n", b"tree\r\n")):
        return lightgbm_models.classifier_from(path.read_text("utf-8-sig"))
    if start.startswith(b"\x08"):  # the tag of ONNX's first field, and no opcode of pickle's
        return OnnxClassifier(path.read_bytes())
    if start.lstrip().startswith(b"{"):
        return _json(path)
    if path.suffix.lower() in _NEVER_PICKLES:
        raise SpsError(f"its content is not that of a {path.suffix} file")
    return joblib.load(path)


def _json(path: Path) -> Any:
    content = path.read_bytes().lstrip()
    if b'"learner"' not in content and b'"features_info"' in content:
        return catboost_models.read(path, "json")
    if b'"learner"' not in content and b'"tree_structure"' in content:
        raise SpsError("it is what LightGBM's dump_model gives, which nothing loads; use save_model")
    return _xgboost(bytearray(content))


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
    match library_of(model), type(model).__name__:
        case "xgboost", "Booster":
            model = _xgboost(model.save_raw())
        case "lightgbm", "Booster":
            model = lightgbm_models.classifier_from(model.model_to_string())
        case "catboost", "CatBoost":
            model = catboost_models.classifier_from(model)
    if not hasattr(model, "predict_proba"):
        last = model[-1] if isinstance(model, Pipeline) else model
        fix = "save the fitted classifier itself, and one that gives probabilities"
        if isinstance(last, RegressorMixin):
            fix = "that is a regressor, and the audit is for classifiers"
        raise SpsError(f"it holds a {type(last).__name__}, which has no predict_proba; {fix}")
    if len(classes_of(model)) == 1:
        raise SpsError("it has 1 class, and the audit needs two")
    for part in list(every_part(model)):
        _make_clonable(part)
    return model


def _make_clonable(part: Any) -> None:
    """Make a part work in a pipeline and as a clone. No prediction changes."""
    if catboost_models.is_catboost(part):
        catboost_models.make_refittable(part)
    elif lightgbm_models.is_fitted_lightgbm(part):
        lightgbm_models.remember_categories(part)
    elif isinstance(part, FixedThresholdClassifier) and hasattr(part.estimator, "classes_"):
        # One around a fitted model predicts without `fit`, but a pipeline takes it for unfitted.
        vars(part).setdefault("estimator_", part.estimator)
