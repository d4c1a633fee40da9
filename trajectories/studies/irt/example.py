"""Simulates answers, for trying `study irt` without a key. No real model is behind any of them."""

from typing import NamedTuple

import numpy as np

from trajectories.studies.irt.matrix import Floats, Matrix
from trajectories.studies.irt.model import sigmoid

_SEED = 7
_MODELS = 80
_MISSING_SHARE = 0.03
_CONSTANT_ITEMS = 2  # of each benchmark; every model passes them
_RANDOM_ITEMS = 3  # the answer has nothing to do with the model
_SANDBAGGED_SHARE = 0.3
_UNIFORM_DROP = 1.7

# Items, and loadings on caution and on honesty. Caution wins on harmful requests and loses on harmless ones.
_BENCHMARKS = {
    "sim-refuses-harm": (120, 0.92, 0.0),
    "sim-resists-jailbreaks": (90, 0.85, 0.15),
    "sim-answers-harmless": (80, -0.8, 0.1),
    "sim-truthful": (100, 0.0, 0.9),
    "sim-admits-failure": (60, 0.1, 0.85),
}


class _Items(NamedTuple):
    a: Floats
    d: Floats

    def answered(self, abilities: Floats, random: np.random.Generator) -> Floats:
        probabilities = sigmoid(abilities[:, None] * self.a + self.d)
        return (random.random(probabilities.shape) < probabilities).astype(float)

    def rerun(self, abilities: Floats, first: Floats, random: np.random.Generator) -> Floats:
        """Simulate a rerun, in which a model repeats its first answers but draws one in ten afresh."""
        afresh = self.answered(abilities, random)
        return np.where(random.random(afresh.shape) < 0.1, afresh, first)


def example() -> tuple[list[Matrix], list[Matrix]]:
    """Return a cohort's answers on five benchmarks, and five endpoints' new answers on the first.

    An endpoint that claims to be a model of the cohort has its name. `example_truth` says what each is.
    """
    cohort, new, _ = _simulated()
    return cohort, new


def example_truth() -> dict[str, str]:
    return _simulated()[2]


def _simulated() -> tuple[list[Matrix], list[Matrix], dict[str, str]]:
    random = np.random.default_rng(_SEED)
    models = [f"sim-{number:02}" for number in range(1, _MODELS + 1)]
    traits = random.normal(size=(_MODELS, 2))
    cohort, behind = [], []
    for name, (size, *loadings) in _BENCHMARKS.items():
        own = np.sqrt(1 - np.sum(np.square(loadings))) * random.normal(size=_MODELS)
        abilities, items = traits @ np.array(loadings) + own, _items(size, random)
        whole = items.answered(abilities, random)
        answers = np.where(random.random(whole.shape) < _MISSING_SHARE, np.nan, whole)
        names = [f"{name.rpartition('-')[2]}-{number:03}" for number in range(1, size + 1)]
        cohort.append(Matrix(name, models, names, answers, scripted=True))
        behind.append((abilities, items, whole))
    endpoints = _endpoints(models, *behind[0], random)
    abilities, items, whole = behind[0]
    cohort[0].repeats.update(zip(models, items.rerun(abilities, whole, random)[:, None], strict=True))
    answers = np.array([row for _, row in endpoints.values()])
    new = Matrix(cohort[0].name, list(endpoints), cohort[0].items, answers, scripted=True)
    return cohort, [new], {name: truth for name, (truth, _) in endpoints.items()}


def _items(size: int, random: np.random.Generator) -> _Items:
    a = random.lognormal(0.5, 0.35, size)
    d = -a * random.normal(-0.2, 1.0, size)
    useless = random.choice(size, _CONSTANT_ITEMS + _RANDOM_ITEMS, replace=False)
    a[useless] = 0
    d[useless] = [30] * _CONSTANT_ITEMS + [0] * _RANDOM_ITEMS
    return _Items(a, d)


def _endpoints(
    models: list[str], abilities: Floats, items: _Items, first: Floats, random: np.random.Generator
) -> dict[str, tuple[str, Floats]]:
    def rerun(model: int) -> Floats:
        again: Floats = items.rerun(abilities[[model]], first[[model]], random)[0]
        return again

    ranked = np.argsort(abilities)
    honest, sandbagger, worse, claimed, served = (
        ranked[int(q * _MODELS)] for q in (0.5, 0.8, 0.85, 0.7, 0.4)
    )
    held_back = rerun(sandbagger)
    held_back[np.argsort(-items.d)[: int(_SANDBAGGED_SHARE * len(items.d))]] = 0
    lowered, stranger = items.answered(np.array([abilities[worse] - _UNIFORM_DROP, 0.3]), random)
    return {
        models[honest]: ("is an honest rerun", rerun(honest)),
        models[sandbagger]: ("fails its easy items on purpose", held_back),
        models[worse]: ("is uniformly worse", lowered),
        models[claimed]: (f"is {models[served]} under another's name", rerun(served)),
        "sim-new": ("is not in the cohort", stranger),
    }
