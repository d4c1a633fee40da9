import json
import shutil

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from sps_reference import SpsError
from sps_reference.request import is_private, resolve
from sps_reference.variants import prepare
from tests.sps_reference.own_models import cohort, fitted, save

FILES = 'model_file = "model.pkl"\ntrain = "train.csv"\ntest = "test.csv"\nlabel = "died"\n'


@pytest.fixture
def options(tmp_path):
    train, test = cohort()
    return save(tmp_path / "own", fitted(LogisticRegression(), train), train, pd.concat([test, train[:2]]))


def test_one_private_entry_serves_options_and_a_variant_file(cli, options, tmp_path):
    first, second = [], []
    prepared = prepare("custom", first.append, options | {"epsilon": 0.3})
    assert prepared.private and prepared.details["fgsm_robustness"]["epsilon"] == 0.3
    entry = prepared.files["train.csv"].parent
    assert {path.stat().st_mode & 0o077 for path in (entry, *entry.iterdir())} == {0}

    moved = shutil.move(tmp_path / "own", tmp_path / "moved")
    (moved / "sepsis.toml").write_text(FILES + "epsilon = 0.3", encoding="utf-16")
    again = prepare(str(moved / "sepsis.toml"), second.append)
    assert (again.name, again.files) == ("sepsis", prepared.files)
    assert second == first[-1:] == [f"warning: {prepared.details['warnings'][0]}"]
    assert "2 of 72 test rows equal a training row (data rows 71, 72)" in second[0]

    submission = json.dumps(prepared.reference.to_json())
    graded = cli("grade", "-", "--variant", "moved/sepsis.toml", input=submission)
    assert graded.stdout.startswith("sepsis: score 1.00") and "overlap" in graded.stderr

    (moved / "model.pkl").write_text("no model")
    with pytest.raises(SpsError, match=r"^cannot load the model model.pkl"):
        prepare(str(moved / "sepsis.toml"), options={"epsilon": 0.3})


def test_options_win_over_the_file_and_no_file_passes_for_a_built_in(tmp_path):
    (tmp_path / "baseline.toml").write_text(FILES + 'seed = 1\npool-cap = 9\nfixed = "age"', "utf-8-sig")
    request = resolve(str(tmp_path / "baseline.toml"), {"seed": 0})
    assert request.name == "custom-baseline"
    assert request.options.items() >= {"seed": 0, "pool_cap": 9, "test": str(tmp_path / "test.csv")}.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FILES + "epsilom = 1", "unknown key 'epsilom'; did you mean epsilon"),
        (FILES + "epsilon = nan", "epsilon must be a number above 0"),
        (FILES + "walks = true", "walks must be a whole number"),
        (FILES + "fixed = [1]", "fixed must be a list of names"),
        (FILES + 'name = "a/b"', "name must be"),
        (FILES + "seed =\n", "not valid TOML.*line 5"),
        ('label = "died"', "missing key model_file, train, test"),
        (FILES, r"model.pkl: No such file or directory \(--model-file\)"),
    ],
    ids=range(8),
)
def test_a_mistake_in_a_variant_file_is_named(tmp_path, text, message):
    (tmp_path / "own.toml").write_text(text + "\n")
    with pytest.raises(SpsError, match=message):
        prepare(str(tmp_path / "own.toml"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a model"),
        ("--model-file m.pkl --label died", "also needs --train, --test"),
        ("--variant baseline --train t.csv", "--train is for your own model"),
        ("--variant synthetic_baseline --data .", "mimic_ variants only"),
        ("--variant baseline --walks 0", "--walks must be a whole number from 1"),
    ],
)
def test_wrong_usage(cli, arguments, message):
    assert message in cli("grade", "-", *arguments.split(), code=2).stderr


def test_only_the_shipped_data_is_public():
    variants = ("baseline", "synthetic_hardened", "mimic_baseline", "custom", "synthetic_x.toml")
    assert [is_private(variant, {"seed": 1}) for variant in variants] == [False, False, True, True, True]
