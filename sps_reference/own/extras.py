"""Explains how to install the model libraries that only some users have."""

from sps_reference.errors import SpsError

_EXTRAS = {"lightgbm": "lightgbm", "catboost": "catboost", "onnx": "onnx", "onnxruntime": "onnx"}


def missing(module: str) -> SpsError:
    """Return the error for a missing module. It names the extra that has the module, if one does."""
    library = module.partition(".")[0]
    if library in _EXTRAS:
        return SpsError(
            f"it needs {library}; install clinsec-tui with its extra, clinsec-tui[{_EXTRAS[library]}]"
        )
    return SpsError(f"it needs the module {module}, which is not installed beside clinsec-tui")
