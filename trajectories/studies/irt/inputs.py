"""Reads the input of `study irt`: tables, calibration files and runs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from trajectories.catalog.query import Filter
from trajectories.core.model import Problem
from trajectories.formats.discovery import Target, nothing_found, resolve
from trajectories.report.counting import Watch, select
from trajectories.studies.irt.assembling import drop_unanswered, select_items
from trajectories.studies.irt.matrix import Correlations, Matrix
from trajectories.studies.irt.model import Calibration
from trajectories.studies.irt.runs import matrices_of
from trajectories.studies.irt.saving import is_calibration, load_calibration
from trajectories.studies.irt.sheet import list_names
from trajectories.studies.irt.tables import TABLE_ENDINGS, is_table, open_file, read_groups, read_table
from trajectories.util.errors import LogError
from trajectories.util.formatting import plural

UNGROUPED = "ungrouped"


@dataclass
class Inputs:
    matrices: list[Matrix] = field(default_factory=list)  # a benchmark each, with unique names
    correlations: list[Correlations] = field(default_factory=list)
    saved: dict[str, Calibration] = field(default_factory=dict)  # by matrix name, from a calibration file
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what the user should know of how it was read


def read_inputs(
    paths: Sequence[str],
    *,
    where: Filter | None = None,
    pass_score: float | None = None,
    groups: str | None = None,
    watch: Watch = iter,
) -> Inputs:
    """Read every path. A bad table or calibration raises LogError, and a bad log is one of `problems`."""
    if pass_score is not None and not math.isfinite(pass_score):
        raise LogError("--pass-score must be a number, such as 0.5")
    found = Inputs()
    group_of = None if groups is None else read_groups(Path(groups))
    runs: dict[str, Target] = {}
    for path, target in {(t.path.resolve(), t.run_id): (p, t) for p in paths for t in [resolve(p)]}.values():
        if target.run_id or target.path.is_dir() or not _read_file(found, target.path, pass_score):
            runs[path] = target
    if where and (found.matrices or found.correlations):
        found.notes.append("the filter applies to runs, and not to tables or calibrations")
    if runs:
        _read_runs(found, runs, where, pass_score, watch)
    if group_of is not None:
        _split(found, group_of, str(groups))
    return found


def _read_file(found: Inputs, path: Path, pass_score: float | None) -> bool:
    """Read a table or a calibration into `found`. Return False if the file is a log instead."""
    if path.is_file() and is_calibration(path):
        for matrix, calibration in load_calibration(path):
            found.matrices.append(_uniquely_named(found, matrix))
            found.saved[found.matrices[-1].name] = calibration
        return True
    file = open_file(path)
    if not is_table(file):
        if not path.is_file():
            raise LogError(f"{path}: only a table can come through a pipe; name the file itself")
        return False
    table = read_table(file, pass_score)
    found.notes += table.notes
    found.correlations += table.correlations
    added = [_add(found, matrix) for matrix in table.matrices]
    if not table.correlations and not any(added):
        raise LogError(f"{path}: the table has no answers; its cells should be 1 or 0")
    return True


def _read_runs(
    found: Inputs, runs: dict[str, Target], where: Filter | None, pass_score: float | None, watch: Watch
) -> None:
    selection = select(runs, where, watch)
    advice = {nothing_found(target): _without_runs(target) for target in runs.values() if not target.run_id}
    found.problems += [advice.get(problem, problem) for problem in selection.problems]
    if selection.duplicates:
        found.notes.append(f"{plural(selection.duplicates, 'duplicate run')} counted once")
    if where and selection.read and not selection.records:
        found.notes.append(f"none of {plural(selection.read, 'run')} matches the filter")
    matrices, notes = matrices_of(selection.records, pass_score)
    found.notes += notes
    for matrix in matrices:
        _add(found, matrix)


def _without_runs(target: Target) -> Problem:
    tables = sorted(file.name for file in target.path.glob("*") if file.name.lower().endswith(TABLE_ENDINGS))
    if not tables:
        return nothing_found(target)
    return Problem(
        str(target.path), None, f"no agent logs found; name the tables to read, of {list_names(tables)}"
    )


def _add(found: Inputs, matrix: Matrix) -> bool:
    """Add a matrix to `found`, or return False if it has no answers."""
    matrix, notes = drop_unanswered(_uniquely_named(found, matrix))
    found.matrices += [matrix] if matrix.models else []
    found.notes += notes if matrix.models else [f"{matrix.name}: left out, since it has no answers"]
    return bool(matrix.models)


def _uniquely_named(found: Inputs, matrix: Matrix) -> Matrix:
    taken = {other.name for other in found.matrices}
    if matrix.name not in taken:
        return matrix
    name = next(name for number in count(2) if (name := f"{matrix.name} ({number})") not in taken)
    found.notes.append(f"another benchmark is named {matrix.name}, so the later one is {name}")
    return replace(matrix, name=name)


def _split(found: Inputs, group_of: dict[str, str], path: str) -> None:
    """Make a benchmark of each group of items. A saved calibration stays whole, as it was fitted."""
    grouped = [m for m in found.matrices if m.name not in found.saved and group_of.keys() & m.items]
    if found.matrices and not grouped:
        raise LogError(
            f"{path} names no item of these tables or runs, such as {list_names(found.matrices[0].items[:1])}"
        )
    names = {matrix.name for matrix in grouped}
    found.matrices = [matrix for matrix in found.matrices if matrix.name not in names]
    for matrix in grouped:
        columns: dict[str, list[int]] = defaultdict(list)
        for column, item in enumerate(matrix.items):
            columns[group_of.get(item, UNGROUPED)].append(column)
        if left := [item for item in matrix.items if item not in group_of]:
            found.notes.append(f"{matrix.name}: {plural(len(left), 'item')} in no group: {list_names(left)}")
        for group, members in columns.items():
            _add(found, replace(select_items(matrix, members), name=f"{matrix.name} {group}"))
