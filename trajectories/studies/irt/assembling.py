"""Assembles answers into a matrix of models × items."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from trajectories.studies.irt.matrix import Floats, Matrix
from trajectories.studies.irt.sheet import list_names
from trajectories.util.formatting import plural

Cell = tuple[str, str, float]  # model, item, answer


def from_rows(name: str, models: list[str], items: list[str], answers: Floats) -> Matrix:
    """Build a matrix from rows of answers. A model's later rows are its repeats."""
    places: dict[str, list[int]] = defaultdict(list)
    answered = np.isfinite(answers).sum(axis=1) > 0
    for row, model in enumerate(models):
        places[model].append(row)
    kept = {model: [row for row in rows if answered[row]] or rows[:1] for model, rows in places.items()}
    repeats = {model: answers[rows[1:]] for model, rows in kept.items() if len(rows) > 1}
    return Matrix(name, list(kept), items, answers[[rows[0] for rows in kept.values()]], repeats=repeats)


def from_cells(name: str, cells: Iterable[Cell]) -> Matrix:
    """Build a matrix from single answers.

    A model's later answers to an item are its repeats. A missing one gives way to the next.
    """
    rows: dict[tuple[str, int], int] = {}
    columns: dict[str, int] = {}
    met: Counter[tuple[str, str]] = Counter()
    placed = []
    for model, item, answer in cells:
        rows.setdefault((model, 0), len(rows))
        column = columns.setdefault(item, len(columns))
        if answer in (0, 1):
            placed.append((rows.setdefault((model, met[model, item]), len(rows)), column, answer))
            met[model, item] += 1
    answers = np.full((len(rows), len(columns)), np.nan)
    for row, column, answer in placed:
        answers[row, column] = answer
    return from_rows(name, [model for model, _ in rows], list(columns), answers)


def select_items(matrix: Matrix, columns: list[int]) -> Matrix:
    items = [matrix.items[column] for column in columns]
    return replace(
        matrix,
        items=items,
        answers=matrix.answers[:, columns],
        repeats={model: again[:, columns] for model, again in matrix.repeats.items()},
        digests={item: matrix.digests[item] for item in items if item in matrix.digests},
    )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def drop_unanswered(matrix: Matrix) -> tuple[Matrix, list[str]]:
    """Drop the models and items that have no answer, and return notes on that and on repeats."""
    answered, notes = ~np.isnan(matrix.answers), []
    rows, columns = answered.sum(axis=1), answered.sum(axis=0)
    for noun, names, kept in (("model", matrix.models, rows), ("item", matrix.items, columns)):
        if empty := [name for name, keep in zip(names, kept, strict=True) if not keep]:
            notes.append(f"left out {plural(len(empty), noun)} with no answers: {list_names(empty)}")
    if notes:
        matrix = select_items(matrix.of_models(np.flatnonzero(rows)), np.flatnonzero(columns).tolist())
        present = set(matrix.models)
        repeats = {
            m: again[~np.isnan(again).all(axis=1)] for m, again in matrix.repeats.items() if m in present
        }
        matrix = replace(matrix, repeats={model: again for model, again in repeats.items() if len(again)})
    for names in (matrix.models, matrix.items):
        spellings: dict[str, str] = {}
        if twins := [name for name in names if spellings.setdefault(_folded(name), name) != name]:
            pair = list_names([spellings[_folded(twins[0])], twins[0]])
            notes.append(f"names that are spelled almost alike were kept apart, such as {pair}")
    if matrix.repeats:
        who = f"{plural(len(matrix.repeats), 'model')} answered more than once ({list_names(matrix.repeats)})"
        notes.append(f"{who}; the first answers are fitted, and the later ones are repeats")
    return matrix, [f"{matrix.name}: {note}" for note in notes]
