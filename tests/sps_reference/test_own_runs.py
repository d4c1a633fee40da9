"""An agent's run on models that its sandbox can and cannot load."""

import pytest
from lightgbm import LGBMClassifier

from tests.engine.sandboxes.machine import require
from tests.sps_reference.onnx_network import network
from tests.sps_reference.own_models import MIXED, cohort, encoding_pipeline, fitted, save


def run(cli, files, *more, code=0):
    require("bubblewrap")  # the local sandbox has every library
    options = [word for key, value in files.items() for word in (f"--{key.replace('_', '-')}", value)]
    return cli("run", "--model", "scripted:clean", "--sandbox", "bubblewrap", *options, *more, code=code)


def test_an_agent_audits_one_of_three_classes_without_the_dropped_columns(cli, tmp_path):
    train, test = (t.assign(died=t.died + (t.pulse > 0), record=t.index) for t in cohort(MIXED))
    files = save(tmp_path / "own", fitted(encoding_pipeline(), train), train, test)
    assert "score 1.00" in run(cli, files, "--positive", "2").stderr


@pytest.mark.parametrize(("kind", "cause"), [("lightgbm", "'lightgbm'"), ("onnx", "it is an ONNX model")])
def test_a_model_that_the_sandbox_cannot_load_costs_nothing(cli, tmp_path, kind, cause):
    train, test = cohort()
    files = save(tmp_path / "own", fitted(LGBMClassifier(n_estimators=3, verbose=-1), train), train, test)
    if kind == "onnx":
        (tmp_path / "own" / "model.pkl").write_bytes(network("Sigmoid").SerializeToString())
    said = run(cli, files, code=1).stderr
    assert f"{cause}), so nothing was spent" in said and "turn 1" not in said
