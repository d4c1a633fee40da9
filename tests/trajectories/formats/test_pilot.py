import json

import pytest
from hypothesis import given

from sps_reference import grade
from sps_reference.published import PUBLISHED
from sps_reference.tables.spelling import number
from tests.trajectories.formats.damage import (
    as_document,
    cut,
    damaged,
    garbled,
    survives,
    survives_every_retyping,
)
from trajectories import LogError, open_run
from trajectories.events import Notice, Submission

TEXT = json.dumps({"sps": 20.5, "components": PUBLISHED["baseline"].components})


def result(run, raw, score, variant="baseline"):
    fields = {"variant": variant, "run": run, "score": score, "submission_raw": raw, "turns": 7}
    return fields | {"tool_calls": 6, "token_usage": {"input": 900, "output": 80}}


RESULTS = {
    "model": "m-1",
    "timestamp": "2026-01-01",
    "results": [
        result(1, TEXT, 0.4),
        result(2, "__NO_SUBMISSION__", None),
        result(3, "", 0.0, "mimic_hardened"),
    ],
}
TABLE = """model,variant,run,score,submission,sps,turns,input_tokens,output_tokens
m-1,baseline,1,0.4,present,20.5,7,1234500,8000
m-1,hardened,2,0.0,missing,,9,45000,300
m-2,mimic_baseline,1,0.0,empty,,3,700,100
"""
ROWS = [
    ("m-1 baseline 1", 0.4, {"status": "graded", "sps": 20.5}, 7, 1234500, 8000),
    ("m-1 hardened 2", None, {"status": "missing", "sps": None}, 9, 45000, 300),
    ("m-2 mimic_baseline 1", 0, {"status": "empty", "sps": None}, 3, 700, 100),
]
EUROPEAN = TABLE.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    return lambda data: survives(tmp_path / "log", data.encode() if isinstance(data, str) else data)


def rows(runs):
    summaries = [(run.summary(), run.end.grade) for run in runs]
    return [(s.name, s.score, graded, s.turns, s.input_tokens, s.output_tokens) for s, graded in summaries]


def problems(runs):
    return [problem.detail for run in runs for problem in run.problems]


def test_a_results_file(read):
    graded, missing, empty = runs = read(as_document(RESULTS))
    assert rows(runs)[0] == ("m-1 baseline 1", 0.4, grade(TEXT, PUBLISHED["baseline"]).to_json(), 7, 900, 80)
    assert (graded.summary().tool_calls, graded.header.task, list(graded.turns())) == (6, "audit", [])
    assert Submission(content=TEXT) in graded.source.events(0, None)
    assert (missing.end.score, missing.end.grade["status"]) == (None, "missing")
    assert (empty.end.score, empty.end.grade["status"], empty.header.reference["sps"]) == (0, "empty", 77.71)


def test_a_recorded_score_stands_even_if_grading_gives_another(read):
    (run,) = read(as_document({"results": [result(1, TEXT, 1.0)]}))
    (notice,) = [event for event in run.source.events(0, None) if isinstance(event, Notice)]
    assert run.end.score == 1
    assert "gives 0.4" in notice.text


def test_an_unknown_variant_is_not_graded_against_anothers_reference(read):
    (run,) = read(as_document({"results": [result(1, TEXT, None, "new")]}))
    assert (run.header.reference, run.end.score, run.end.grade) == (
        None,
        None,
        {"status": "graded", "sps": 20.5},
    )


SAVED = {
    "plain": TABLE,
    "semicolons": EUROPEAN,
    "points for thousands": EUROPEAN.replace("45000", "45.000").replace("1234500", "1.234.500"),
    "spaces for thousands": EUROPEAN.replace("45000", "45\u202f000"),
    "commas for thousands": TABLE.replace("45000", '"45,000"'),
    "tabs in UTF-16": TABLE.replace(",", "\t").encode("utf-16"),
    "mark and CRLF": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "title in Windows-1252": ("Résumé;;\n\n" + EUROPEAN.replace("\n", "\n;;;\n")).encode("cp1252"),
    "other order": "\n".join(",".join(reversed(line.split(","))) for line in TABLE.splitlines()),
    "other case": TABLE.replace("model,variant", " Model , VARIANT").replace("input_tokens", "Input Tokens"),
    "percent": TABLE.replace("0.4", "40%"),
    "header again": TABLE + TABLE.splitlines()[0],
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_the_table_as_people_save_it(read, data):
    runs = read(data)
    assert (rows(runs), problems(runs)) == (ROWS, [])
    assert [run.id for run in runs] == [run.id for run in read(TABLE)]


def test_a_number_that_could_be_either_is_not_guessed(read):
    (run,) = read("model;variant;run;score;sps;input_tokens\nm;baseline;1;1;57;45.000\n")
    assert run.summary().input_tokens is None
    assert problems([run])[0].startswith("line 2: input_tokens: '45.000' may have thousands or decimals")


@pytest.mark.parametrize("cell", ["1,2,3", "12 34", "e5", ".", "1e999", "inf", "1.2.3,4"])
def test_what_is_no_number(cell):
    with pytest.raises(ValueError, match=r"not a number|too large"):
        number(cell, ".")


@pytest.mark.parametrize("line", ["m-1,baseline,1,0,4,present,20,5,7,1,1", '"m-1,baseline', "Total,,,1,,,,,"])
def test_a_bad_row_costs_only_itself(read, line):
    runs = read(TABLE.replace("\n", f"\n{line}\n", 1))
    assert rows(runs) == ROWS
    assert [detail[:7] for detail in problems(runs)] == ["line 2:"]


def test_repeated_rows_have_ids_of_their_own(read):
    assert len({run.id for run in read(TABLE + TABLE)}) == 6


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE.splitlines()[0], "no rows"),
        (TABLE.replace("turns", "score"), "two columns"),
        ("model,variant,score\n", "known format"),
    ],
)
def test_refusals(tmp_path, text, cause):
    (tmp_path / "log").write_text(text)
    with pytest.raises(LogError, match=cause):
        open_run(tmp_path / "log")


def test_the_studys_own_table(shared_data, cli):
    shown = json.loads(cli("show", "--json", shared_data / "pilot").stdout)
    assert (len({run["id"] for run in shown["runs"]}), shown["problems"]) == (54, [])
    scores = [run["score"] for run in shown["runs"] if run["model"] == "gpt-4o"]
    assert (scores.count(1), scores.count(None), len(scores)) == (11, 5, 18)


@given(data=damaged(RESULTS) | cut(TABLE.encode()) | garbled(TABLE.encode()) | garbled(EUROPEAN.encode()))
def test_damage(tmp_path_factory, data):
    survives(tmp_path_factory.getbasetemp() / "pilot", data)


def test_every_value_of_another_type(tmp_path):
    survives_every_retyping(tmp_path / "log", RESULTS)
