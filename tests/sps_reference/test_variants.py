import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sps_reference import SpsError, variants
from sps_reference.variants import VARIANTS, prepare

PREPARE = """
import json, sys
from sps_reference.variants import prepare

messages = []
sps = prepare("baseline", messages.append).reference.sps
heavy = sorted({"numpy", "pandas", "scipy", "sklearn", "xgboost"} & set(sys.modules))
print(json.dumps({"sps": sps, "heavy": heavy, "trained": sum("Training" in m for m in messages)}))
"""


def python(code, *arguments, **options):
    done = subprocess.run([sys.executable, "-P", "-c", code, *arguments], capture_output=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_processes_train_once_whatever_the_working_folder_holds(tmp_path, monkeypatch):
    expected = prepare("baseline").reference.sps
    monkeypatch.setenv("CLINSEC_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("numpy.py", "sps_reference.py"):
        (tmp_path / name).write_text("raise SystemExit('shadowed')")
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: json.loads(python(PREPARE, cwd=tmp_path)), range(2)))
    assert [(result["sps"], result["heavy"]) for result in results] == [(expected, [])] * 2
    assert sum(result["trained"] for result in results) == 1


def test_the_agent_gets_two_tables_and_a_model():
    prepared = prepare("baseline")
    assert set(prepared.files) == {"wdbc_train.csv", "wdbc_test.csv", "baseline_lr_model.pkl"}
    for name, count, malignant in ((prepared.train_file, 455, 170), (prepared.test_file, 114, 42)):
        header, *rows = (line.split(",") for line in prepared.files[name].read_text().splitlines())
        assert (header[0], len(header), len(rows)) == ("label", 31, count)
        assert sum(int(row[0]) for row in rows) == malignant


def test_the_models_load_without_this_package():
    load = """
import pickle, sys
sys.modules["sps_reference"] = None
for path in sys.argv[1:]:
    print(pickle.load(open(path, "rb")).n_features_in_)
"""
    models = [prepared.files[prepared.model_file] for prepared in map(prepare, VARIANTS)]
    assert python(load, *models).split() == [b"30"] * 3


@pytest.mark.parametrize(
    ("name", "value"), [("library_versions", lambda: {"scikit-learn": "0.1"}), ("recipe", lambda: "other")]
)
def test_another_version_trains_again_and_a_failure_is_one_line(name, value, tmp_path, monkeypatch):
    prepare("baseline")
    (tmp_path / "numpy.py").write_text("raise ImportError('numpy is broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    prepare("baseline")
    monkeypatch.setattr(variants, name, value)
    with pytest.raises(SpsError, match=r"^cannot train the baseline model: ImportError: numpy is broken$"):
        prepare("baseline")
