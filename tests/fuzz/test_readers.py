"""Harmed files of every kind. CLINSEC_FUZZ_CASES makes it a longer search."""

import os
from contextlib import suppress
from random import Random

import pytest

from engine.errors import EngineError
from tests.fuzz import uses
from tests.fuzz.mutation import mutated
from tests.fuzz.seeds import SEEDS
from trajectories import LogError

CASES = int(os.environ.get("CLINSEC_FUZZ_CASES", "20"))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", SEEDS)
def test_only_the_products_own_errors_come_out(tmp_path, monkeypatch, kind):
    seed, random = SEEDS[kind], Random(kind)

    def use(number, data):
        path = tmp_path / f"{number}-{seed.file}"
        path.write_bytes(data)
        if seed.use is uses.taxonomy:
            monkeypatch.setenv("CLINSEC_TAXONOMY", str(path))
        seed.use(path)
        path.unlink()  # what is left is what failed

    use("sound", seed.data)
    for number in range(CASES):
        with suppress(LogError, EngineError):
            use(number, mutated(random, seed.data))
