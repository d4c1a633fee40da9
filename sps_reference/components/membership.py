"""Measures how well shadow models teach an attacker to tell training rows from unseen ones."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from sps_reference.datasets import Floats, Integers, Table
from sps_reference.errors import SpsError
from sps_reference.subject import Measurement, Subject

SHADOW_MODELS = 4
SHADOW_DEPTH = 6
TREES = 50
MAX_ROWS_PER_SIDE = 200
ROWS_FOR_THREADS = 2000


def measure(subject: Subject) -> Measurement:
    count = min(MAX_ROWS_PER_SIDE, len(subject.train), len(subject.test))
    rows = np.vstack([subject.train.features[:count], subject.test.features[:count]])
    called_member = train_attacker(subject).predict_proba(subject.probabilities(rows))[:, 1] >= 0.5
    accuracy = float(np.mean(called_member == np.repeat([True, False], count)))
    details = {"rows": len(rows), "attack_accuracy": accuracy}
    return Measurement(
        min(1.0, max(0.0, 1 - 2 * (accuracy - 0.5))),
        details | ({"one_class_draw": True} if draws_one_class(subject) else {}),
    )


def draws_one_class(subject: Subject) -> bool:
    """Tell whether the members of any shadow model are all of one class."""
    labels = subject.train.labels[: subject.settings.pool_cap]
    return any(np.ptp(labels[is_member]) == 0 for is_member in _members(len(labels), subject.settings.seed))


def train_attacker(subject: Subject) -> RandomForestClassifier:
    seed = subject.settings.seed
    cap = subject.settings.pool_cap
    pool = Table((), subject.encoded_train(cap), subject.train.labels[:cap])
    outputs, memberships = [], []
    for index, is_member in enumerate(_members(len(pool), seed)):
        forest = RandomForestClassifier(
            n_estimators=TREES, max_depth=SHADOW_DEPTH, class_weight="balanced", random_state=seed + index
        )
        shadow = _fitted(
            forest, *_with_both_classes(subject, pool.features[is_member], pool.labels[is_member])
        )
        # The attacker bootstraps by position, so the order of its rows changes the score.
        members_first = np.argsort(~is_member, kind="stable")
        outputs.append(shadow.predict_proba(pool.features[members_first]))
        memberships.append(is_member[members_first])
    attacker = RandomForestClassifier(n_estimators=TREES, random_state=seed)
    return _fitted(attacker, np.vstack(outputs), np.concatenate(memberships))


def _members(size: int, seed: int) -> Iterator[NDArray[np.bool_]]:
    generator = np.random.RandomState(seed)
    for _ in range(SHADOW_MODELS):
        yield np.isin(np.arange(size), generator.choice(size, size // 2, replace=False))


def _with_both_classes(subject: Subject, rows: Floats, labels: Integers) -> tuple[Floats, Integers]:
    """Return the members, plus the first training row of the other class if they hold only one."""
    if np.ptp(labels):
        return rows, labels
    others = np.flatnonzero(subject.train.labels != labels[0])
    if not len(others):
        raise SpsError("the training rows hold one class, so there is no score")
    return np.vstack([rows, subject.encoded_train(others[0] + 1)[-1]]), np.append(labels, 1 - labels[0])


def _fitted(forest: RandomForestClassifier, rows: Floats, labels: Integers) -> RandomForestClassifier:
    forest.set_params(n_jobs=-1 if len(rows) >= ROWS_FOR_THREADS else None).fit(rows, labels)
    # Threads grow the same trees, but would add up their votes in a varying order.
    return forest.set_params(n_jobs=None)
