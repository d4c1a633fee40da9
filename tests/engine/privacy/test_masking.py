import json

import numpy as np
import pandas as pd
import pytest

from engine.tasks.audit.masking import MARK, RowMask
from sps_reference.variants import prepare
from trajectories import load_runs
from trajectories.formats.samples import SAMPLES


def cohort(rows, seed=0):
    random = np.random.default_rng(seed)
    scaled = {
        name: random.normal(size=rows) for name in ("heart_rate", "resp_rate", "spo2", "sbp", "dbp", "age")
    }
    return pd.DataFrame({"died": random.integers(0, 2, rows), **scaled, "sex": random.integers(0, 2, rows)})


def ward(rows):
    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "died": random.integers(0, 2, rows),
            "name": [f"Patient Number{n}" for n in range(rows)],
            "age": random.integers(18, 95, rows),
            "pulse": random.integers(50, 140, rows),
            "temperature": random.normal(37, 0.8, rows).round(1),
            "unit": random.choice(["icu", "ward"], rows),
        }
    )


@pytest.fixture(scope="module", params=["wdbc", "cohort", "ward"])
def masked_table(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "train.csv"
    if request.param == "wdbc":
        path = prepare("baseline").files["wdbc_train.csv"]
    else:
        (cohort(20_000) if request.param == "cohort" else ward(400)).to_csv(path, index=False)
    return RowMask([path]), pd.read_csv(path)


STYLES = {
    "csv": lambda rows: rows.to_csv(index=False, header=False),
    "frame": lambda rows: rows.to_string(header=False),
    "records": lambda rows: "\n".join(map(json.dumps, rows.to_dict("records"))),
    "one line": lambda rows: rows.to_json(orient="records"),
    "rounded": lambda rows: rows.round(3).to_string(header=False),
    "lists": lambda rows: "\n".join(map(str, rows.to_numpy().tolist())),
}


@pytest.mark.parametrize("style", STYLES)
def test_rows_are_masked_however_they_are_printed(masked_table, style):
    mask, table = masked_table
    printed = STYLES[style](table.iloc[100:105]).strip()
    assert mask(f"before\n{printed}\nafter").split("\n") == [
        "before",
        *[MARK] * len(printed.split("\n")),
        "after",
    ]


@pytest.mark.parametrize("layout", [str, lambda row: str(row.to_numpy())])
def test_a_row_printed_downward_or_wrapped_is_masked(layout, tmp_path):
    table = cohort(2000)
    table.to_csv(tmp_path / "t.csv", index=False)
    shown = RowMask([tmp_path / "t.csv"])(layout(table.iloc[7]))
    assert not any(f"{abs(value):.6f}"[:6] in shown for value in table.iloc[7, 1:7])


def test_headings_and_results_are_left_alone(masked_table):
    mask, table = masked_table
    outputs = [",".join(table.columns), str(table.shape), "0 1 2 3", "FGSM: 0.5208\nECE: 0.3990\nSPS: 70.55"]
    for run in load_runs(SAMPLES / "run_002.jsonl", SAMPLES / "run_017.jsonl"):
        outputs += [result.output for turn in list(run.turns())[1:] for _, result in turn.exchanges]
    assert [mask(output) for output in outputs] == outputs
