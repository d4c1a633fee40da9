"""A variant's files and reference, made on first use. The numerical libraries load only in a subprocess."""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sps_reference.cache import cached_folder
from sps_reference.errors import SpsError
from sps_reference.icu import HOW_TO_GET_ACCESS, MIMIC_VARIANTS
from sps_reference.options import AUDIT_OPTIONS
from sps_reference.request import CUSTOM, MODEL_FILES, Request, check_variant, is_private, resolve
from sps_reference.score import Reference
from sps_reference.settings import Settings

__all__ = [
    "RESULT_FILE",
    "VARIANTS",
    "Prepared",
    "check_variant",
    "is_private",
    "library_versions",
    "prepare",
]

# Raise this with any change to the data, the models, the components, the checks or the result file.
RECIPE_VERSION = 2
# Or this, if the change touches only the user's own models.
OWN_RECIPE_VERSION = 1

VARIANTS: tuple[str, ...] = tuple(MODEL_FILES)
RESULT_FILE = "result.json"

_DISTRIBUTIONS = {
    "numpy": ("numpy",),
    "pandas": ("pandas",),
    "scipy": ("scipy",),
    "scikit-learn": ("scikit-learn",),
    "xgboost": ("xgboost-cpu", "xgboost"),
}


@dataclass(frozen=True)
class Prepared:
    """What an agent is given, and the reference computed from those very files."""

    name: str
    files: dict[str, Path]
    model_file: str
    train_file: str
    test_file: str
    label: str
    settings: Settings
    reference: Reference
    details: dict[str, Any]
    checks: list[dict[str, Any]]
    libraries: dict[str, str]
    private: bool
    has_missing: bool
    # A built-in variant with no setting changed. Only then do published values apply.
    standard: bool
    # As in Layout.
    positive_index: int
    takes_frames: bool
    fixed: tuple[str, ...]
    categorical: tuple[str, ...]

    @property
    def epsilon(self) -> float:
        return self.settings.epsilon

    @property
    def pool_cap(self) -> int:
        return self.settings.pool_cap


def prepare(
    variant: str, progress: Callable[[str], None] | None = None, options: Mapping[str, Any] | None = None
) -> Prepared:
    """Fetch a variant from the cache, building it if need be. `progress` hears of slow work and warnings.

    `variant` is a built-in's name, the path of a .toml file, or "custom" for a model that `options` name.
    """
    request = resolve(variant, options or {})
    if variant in MIMIC_VARIANTS and "data" not in request.options:
        raise SpsError(f"{variant} is not available: {HOW_TO_GET_ACCESS}")
    tell = progress or (lambda message: None)
    libraries, inputs, private = library_versions(), request.fingerprint(), is_private(variant, options)
    recipe = [RECIPE_VERSION, OWN_RECIPE_VERSION] if request.variant == CUSTOM else RECIPE_VERSION
    key = hashlib.sha256(json.dumps([recipe, libraries, inputs], sort_keys=True).encode())

    def build(folder: Path) -> None:
        verb = "Loading" if request.variant == CUSTOM else "Training"
        tell(f"{verb} the {request.name} model and computing its reference (first use only).")
        _build_in_subprocess(request, folder, tell, private)
        if request.fingerprint() != inputs:
            raise SpsError("the model or its data changed during the audit; try again")

    folder = cached_folder(f"{request.variant}-{key.hexdigest()[:16]}", build, tell)
    prepared = _read_entry(folder, request, libraries, private)
    for warning in prepared.details.get("warnings", ()):
        tell(f"warning: {warning}")
    return prepared


def _read_entry(folder: Path, request: Request, libraries: dict[str, str], private: bool) -> Prepared:
    result = json.loads((folder / RESULT_FILE).read_bytes())
    layout = result.pop("layout")
    return Prepared(
        name=request.name,
        files={result[key]: folder / result[key] for key in ("train_file", "test_file", "model_file")},
        settings=Settings(**result.pop("settings")),
        reference=Reference.from_json(result.pop("reference")),
        libraries=libraries,
        private=private,
        standard=request.variant != CUSTOM and not request.options.keys() & AUDIT_OPTIONS.keys(),
        fixed=tuple(layout.pop("fixed")),
        categorical=tuple(layout.pop("categorical")),
        **layout,
        **result,
    )


def library_versions() -> dict[str, str]:
    """The versions of all that a pickle or a value depends on, found without importing any of it."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"python": python} | {library: _version_of(library) for library in _DISTRIBUTIONS}


def _version_of(library: str) -> str:
    from importlib.metadata import PackageNotFoundError, version

    for distribution in _DISTRIBUTIONS[library]:
        try:
            return version(distribution)
        except PackageNotFoundError:
            continue
    raise SpsError(f"the reference needs {library}, which is not installed; reinstall clinsec-tui")


def _build_in_subprocess(request: Request, folder: Path, tell: Callable[[str], None], private: bool) -> None:
    # -P keeps the working folder off the import path, where a numpy.py of the user's would win.
    command = [sys.executable, "-P", "-m", "sps_reference.build", json.dumps(asdict(request)), str(folder)]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            umask=0o077 if private else -1,
        ) as child,
    ):
        try:
            for kind, text in map(json.loads, child.stdout or ()):
                if kind == "error":
                    raise SpsError(text)
                tell(text)
        except BaseException:
            child.kill()
            raise
        if status := child.wait():
            log.seek(0)
            last_words = log.read().strip().splitlines() if status > 0 else []
            cause = last_words[-1] if last_words else f"its process ended with status {status}"
            verb = "audit" if request.variant == CUSTOM else "train"
            raise SpsError(f"cannot {verb} the {request.name} model: {cause}")
