"""Measures how many small steps toward a row of the other class it takes to change a prediction."""

import numpy as np
from numpy.typing import NDArray

from sps_reference.datasets import Floats, Integers
from sps_reference.subject import Measurement, Subject

ARRIVED = 1e-10
POINTS_PER_CALL = 20_000


def measure(subject: Subject) -> Measurement:
    flips, limit = steps_to_flip(subject), subject.settings.max_steps
    mean_steps = float(np.where(flips > 0, flips, limit).mean())
    return Measurement(
        mean_steps / limit,
        {"walks": len(flips), "mean_steps": mean_steps, "never_flipped": int((flips == 0).sum())},
    )


def steps_to_flip(subject: Subject) -> Integers:
    """Return each walk's first step that changes the predicted class, or 0 if none does."""
    settings = subject.settings
    starts = subject.test.draw(settings.walks, settings.seed).features
    test_classes = subject.test_risks > 0.5
    if test_classes.min() == test_classes.max():
        return np.zeros(len(starts), dtype=np.int64)
    goals = subject.test.features[[np.argmax(test_classes != own) for own in (0, 1)]]
    size = max(1, POINTS_PER_CALL // settings.max_steps)
    batches = (starts[first : first + size] for first in range(0, len(starts), size))
    return np.concatenate([_flips(subject, batch, goals) for batch in batches])


def _flips(subject: Subject, starts: Floats, goal_by_class: Floats) -> Integers:
    start_classes = subject.classes(starts)
    points, under_way = _walk(subject, starts, goal_by_class[start_classes])
    # No step depends on a prediction, so the model sees all of them in one call.
    classes = subject.classes(points.reshape(-1, starts.shape[1])).reshape(under_way.shape)
    flipped = under_way & (classes != start_classes)
    return np.where(flipped.any(axis=0), flipped.argmax(axis=0) + 1, 0)


def _walk(subject: Subject, starts: Floats, goals: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Return, by step and walk, the point reached and whether the walk still had a step to take."""
    settings = subject.settings
    points = np.empty((settings.max_steps, *starts.shape))
    under_way = np.empty(points.shape[:2], dtype=bool)
    free = subject.movable & ~np.isnan(goals - starts)
    here = starts.copy()
    for step in range(settings.max_steps):
        offsets = np.where(free, goals - here, 0.0)
        distances = np.linalg.norm(offsets, axis=1)
        moving = distances >= ARRIVED
        here[moving] += settings.step_size * (offsets[moving] / distances[moving, None])
        points[step], under_way[step] = here, moving
    return points, under_way
