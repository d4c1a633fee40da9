"""Saves and loads the calibration file. docs/study-irt.md specifies it."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct

from trajectories.studies.irt.matrix import Floats, Matrix
from trajectories.studies.irt.model import Calibration
from trajectories.util.atomic import atomic_write
from trajectories.util.errors import LogError
from trajectories.util.json_document import json_document

FORMAT_NAME = "clinsec-calibration"
FORMAT_VERSION = 1
_MISSING = "."
_END_BYTES = 400
_NAMED = re.compile(rb'"format"\s*:\s*"%b"' % FORMAT_NAME.encode())

_Parameter = Annotated[float, Meta(ge=-1e6, le=1e6)]
_Row = Annotated[str, Meta(pattern=r"^[01.]*\Z")]


class Calibrated(NamedTuple):
    matrix: Matrix
    calibration: Calibration


class _Item(Struct, omit_defaults=True):
    item: str
    a: _Parameter | None = None
    d: _Parameter | None = None
    always: Annotated[int, Meta(ge=0, le=1)] | None = None
    digest: str | None = None


class _Model(Struct, omit_defaults=True):
    model: str
    answers: _Row
    repeats: list[_Row] = []


class _Benchmark(Struct):
    name: str
    items: list[_Item]
    models: list[_Model] = []
    scripted: bool = False


class _File(Struct):
    format: str
    version: int
    benchmarks: Annotated[list[_Benchmark], Meta(min_length=1)]


def save_calibration(path: Path, benchmarks: Sequence[Calibrated]) -> None:
    """Write the calibration atomically. It never replaces a file of another kind."""
    if path.is_file() and path.stat().st_size and not is_calibration(path):
        raise LogError(f"{path} exists and is not a calibration; choose another name")
    file = _File(FORMAT_NAME, FORMAT_VERSION, [_to_saved(*benchmark) for benchmark in benchmarks])
    try:
        with atomic_write(path) as draft:
            draft.write(json_document(msgspec.to_builtins(file)))
    except OSError as error:
        raise LogError(f"cannot write {path}: {error.strerror}") from None


def is_calibration(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            # Tools that sort keys move the format's name from the start to the end.
            opening = file.read(_END_BYTES)
            file.seek(max(0, file.seek(0, os.SEEK_END) - _END_BYTES))
            return bool(_NAMED.search((opening + file.read()).replace(b"\0", b"")))
    except OSError:
        return False


def load_calibration(path: Path) -> list[Calibrated]:
    try:
        file = msgspec.convert(json.loads(path.read_bytes()), _File, strict=False)
        if file.format != FORMAT_NAME:
            raise ValueError(f"its format is {file.format!r}")
        if file.version > FORMAT_VERSION:
            raise LogError(f"{path} is of version {file.version}; upgrade clinsec-tui to read it")
        return list(map(_from_saved, file.benchmarks))
    except OSError as error:
        raise LogError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("`", "")
        raise LogError(f"{path} is not a calibration ({cause}); make one with `study irt --save`") from None


def _text(row: Floats) -> str:
    return "".join(_MISSING if np.isnan(answer) else f"{answer:.0f}" for answer in row)


def _to_saved(matrix: Matrix, calibration: Calibration) -> _Benchmark:
    fitted = {
        item: {"a": float(a), "d": float(d)}
        for item, a, d in zip(calibration.items, calibration.a, calibration.d, strict=True)
    }
    items = [
        _Item(
            item,
            **fitted.get(item, {}),
            always=int(calibration.constant[item]) if item in calibration.constant else None,
            digest=matrix.digests.get(item),
        )
        for item in matrix.items
    ]
    models = [
        _Model(model, _text(row), [_text(again) for again in matrix.repeats.get(model, ())])
        for model, row in zip(matrix.models, matrix.answers, strict=True)
    ]
    return _Benchmark(matrix.name, items, models, matrix.scripted)


def _from_saved(saved: _Benchmark) -> Calibrated:
    names = [item.item for item in saved.items]
    if len(set(names)) < len(names):
        raise ValueError(f"{saved.name} names an item twice")

    def table(rows: list[str]) -> Floats:
        if any(len(row) != len(names) for row in rows):
            raise ValueError(f"in {saved.name}, a model's answers are not one for each item")
        cells = [[np.nan if mark == _MISSING else float(mark) for mark in row] for row in rows]
        return np.array(cells, dtype=float).reshape(len(rows), len(names))

    fitted = [item for item in saved.items if item.a is not None and item.d is not None]
    calibration = Calibration(
        [item.item for item in fitted],
        np.array([item.a for item in fitted], dtype=float),
        np.array([item.d for item in fitted], dtype=float),
        {item.item: float(item.always) for item in saved.items if item.always is not None},
    )
    matrix = Matrix(
        saved.name,
        [model.model for model in saved.models],
        names,
        table([model.answers for model in saved.models]),
        saved.scripted,
        {model.model: table(model.repeats) for model in saved.models if model.repeats},
        {item.item: item.digest for item in saved.items if item.digest},
    )
    return Calibrated(matrix, calibration)
