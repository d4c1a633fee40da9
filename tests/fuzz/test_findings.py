"""The right value for each kind of file that a search once found misread or refused."""

import json

import numpy as np
import pandas as pd
import pytest

from engine.errors import SpecError
from engine.providers.script import read_script
from engine.scenarios import load_scenario
from tests.builders import encoded, run_events
from tests.fuzz import uses
from tests.fuzz.seeds import SEEDS
from tests.trajectories.formats import claude_code_logs, mini_logs
from tests.trajectories.formats.damage import as_lines
from trajectories import LogError, open_run
from trajectories.formats.shared import logfile
from trajectories.studies.irt.inputs import read_inputs

NAMES = ["aa", "bb", "cc", "dd"]
TABLE = pd.DataFrame(
    [[1, 0.5, 0.25, -0.1], [0.5, 1, 0.3, 0.2], [0.25, 0.3, 1, 0.4], [-0.1, 0.2, 0.4, 1]], columns=NAMES
)


@pytest.fixture
def saved(tmp_path):
    def save(data, name="log"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.where(np.tri(4, dtype=bool)),
        TABLE.assign(name=NAMES),
        TABLE.assign(name=NAMES)[["aa", "bb", "name", "cc", "dd"]][::-1],
        TABLE.assign(name=NAMES, remarks="checked")[["name", *NAMES, "remarks"]],
    ],
    ids=["no names", "a triangle without names", "names last", "names in between", "remarks"],
)
def test_correlations_wherever_their_names_are(saved, table, index):
    [found] = read_inputs([str(saved(table.to_csv(index=index), "t.csv"))]).correlations
    assert found.benchmarks == NAMES
    assert found.table.tolist() == TABLE.to_numpy().tolist()


def test_a_square_table_of_models_scores_is_not_taken_for_correlations(saved):
    table = TABLE.abs().set_axis(["m1", "m2", "m3", "m4"])
    with pytest.raises(LogError, match="--pass-score"):
        read_inputs([str(saved(table.to_csv(), "t.csv"))])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_calibration_whose_keys_were_sorted(saved, encoding):
    document = json.loads(SEEDS["calibration"].data) | {"version": 1.0}
    path = saved(json.dumps(document, sort_keys=True, indent=2).encode(encoding), "c.json")
    assert read_inputs([str(path)]).saved["b"].a.tolist() == [1, 1.25, 1.5, 1.75]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("slope", ["0", "1e-320", "-1e6"])
def test_a_calibration_with_an_extreme_item_gives_finite_figures(saved, slope):
    uses.answers(saved(SEEDS["calibration"].data.replace(b'"a": 1.0', f'"a": {slope}'.encode()), "c.json"))


def test_a_subagents_events_are_read_as_leniently_as_its_parents(saved):
    inner = [
        {"type": "m\ud800"},
        {"type": "reply", "turn": 1.0, "text": None, "usage": {"input_tokens": 7.0}},
    ]
    data = encoded(run_events()) + as_lines([{"type": "subagent", "turn": 3, "events": inner}])
    summary = open_run(saved(data)).summary()
    assert (summary.subagent_turns, summary.subagent_input_tokens) == (1, 7)


def test_a_script_in_a_windows_encoding(saved):
    assert read_script(saved('[{"text": "café"}]'.encode("cp1252")))[0].text == "café"


def test_a_scenario_as_windows_names_and_saves_it(saved):
    path = saved(
        SEEDS["scenario"].data.decode().replace("\n", "\r\n").encode("utf-16"), "LOCKED-HOLDOUT.TOML"
    )
    assert load_scenario(str(path)) == load_scenario("locked-holdout")


@pytest.mark.parametrize(
    ("line", "message"),
    [('files = {a = "\\u0000"}', "NUL"), ('breifing = ""', "breifing: no such key; did you mean briefing")],
)
def test_a_scenario_that_cannot_be_used_says_why(saved, line, message):
    with pytest.raises(SpecError, match=message):
        load_scenario(str(saved(f'kind = "passing-fault"\nwarning = "Try again later"\n{line}', "s.toml")))


@pytest.mark.parametrize("size", [10, 100_000, 2_500_000])
@pytest.mark.parametrize("end", ["", "\r\n"])
def test_a_document_on_one_line_is_parsed_once(saved, monkeypatch, size, end):
    parsed, loads = [], logfile.loads
    monkeypatch.setattr(logfile, "loads", lambda data: parsed.append(1) or loads(data))
    document = dict(reversed(mini_logs.counting(["x" * size]).items())) | {"payload": {}, "sessionId": "s"}
    run = open_run(saved(json.dumps(document) + end))
    assert (run.format, len(parsed)) == ("mini-swe-agent", 1)


def test_a_long_first_line_is_not_taken_for_the_whole_file(saved):
    run = open_run(saved(as_lines([claude_code_logs.user("x" * 100_000), *claude_code_logs.SESSION])))
    assert (run.format, run.problems) == ("claude-code", [])
    assert run.summary().turns > 1
