"""What `study irt` makes of tables, calibration files and runs."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from tests.sps_reference.workbooks import workbook
from tests.trajectories.formats.inspect_logs import json_log, sample
from tests.trajectories.studies.test_refusal import NO, YES, answer, rating
from trajectories.studies.irt.example import example, example_truth
from trajectories.studies.irt.inputs import read_inputs
from trajectories.studies.irt.model import Calibration
from trajectories.studies.irt.saving import Calibrated, save_calibration
from trajectories.util.errors import LogError

WIDE = "model,p,q,r\nx,1,0,1\ny,0,,1\nz,1,1,0\n"
ROWS = ["101", "0.1", "110"]


def marks(table):
    return ["".join("." if np.isnan(cell) else str(int(cell)) for cell in row) for row in table]


def by_model(matrix):
    return dict(zip(matrix.models, marks(matrix.answers), strict=True))


@pytest.fixture
def read(tmp_path):
    def reading(content, **options):
        path = tmp_path / "quiz.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_inputs([str(path)], **options)

    return reading


@pytest.mark.parametrize(
    "content",
    [
        WIDE,
        gzip.compress(WIDE.encode(), mtime=0),
        workbook(
            scores=[["Results"], [], ["model", *"pqr"], ["x", 1, 0, True], ["y", 0, None, 1], ["z", 1, 1, 0]]
        ),
        WIDE.replace(",", "\t").encode("utf-16"),
        "Results;;;\r\n\r\nModell;p;q;r\r\nx;1,0;0,0;1,0\r\ny;FALSCH;#NV;WAHR\r\nz;1;1;0\r\n;;;\r\n",
        ",p,q,r\nx,yes,no,pass\ny,fail,NA,C\nz,True,1.0,I\n",
        ",agent,p,q,r\n0,x,1,0,1\n1,y,0,NaN,1\n2,z,1,1,0\n",
        '"p","q","r"\n"x",1,0,1\n"y",0,NA,1\n"z",1,1,0\n',
        "p,q,r,model\n1,0,1,x\n0,,1,y\n1,1,0,z\n",
        "model,p,q,r,Total\nx,1,0,1,2\ny,0,,1,1\nz,1,1,0,2\nMean,0.67,0.5,0.67,1.67\n",
        "model,p,q,r,n\nx,1,0,1,3\ny,0,,1,2\nz,1,1,0,3\n",
        "model,p,q,empty,r\nx,1,0,,1\nsilent,,,,\ny,0,,,1\nmodel,p,q,empty,r\nz,1,1,,0\n",
        "model,p,q,r,Remarks\nx,1,0,1,checked\ny,0,,1,\nz,1,1,0,\n",
        "task,x,y,z\np,1,0,1\nq,0,,1\nr,1,1,0\n",
        "item,model,score\np,x,1\nq,x,0\nr,x,1\np,y,0\nr,y,1\np,z,1\nq,z,1\nr,z,0\n,Total,5\n",
    ],
    ids=lambda _: "file",  # archives hold the time, and all workers must collect the same names
)
def test_one_table_saved_in_many_ways(read, content):
    [matrix] = read(content).matrices
    assert (matrix.name, matrix.models, matrix.items) == ("quiz", list("xyz"), list("pqr"))
    assert (marks(matrix.answers), matrix.repeats) == (ROWS, {})


@pytest.mark.parametrize(
    ("content", "models", "items"),
    [
        ("p,q,r\n1,0,1\n0,,1\n1,1,0\n", "123", "pqr"),
        ("1,0,1\n0,,1\n1,1,0\n", "123", "123"),
        ("x,1,0,1\ny,0,,1\nz,1,1,0\n", "xyz", "123"),
        (",0,1,2\n0,1,0,1\n1,0,,1\n2,1,1,0\n", "012", "012"),
        ("pupil,7,8,9\n4,1,0,1\n6,0,,1\n5,1,1,0\n", "465", "789"),
        ("model,task,sum,n\nx,1,0,1\ny,0,,1\nz,1,1,0\n", "xyz", ["task", "sum", "n"]),
    ],
)
def test_names_that_are_numbers_absent_or_misleading(read, content, models, items):
    [matrix] = read(content).matrices
    assert (matrix.models, matrix.items, marks(matrix.answers)) == (list(models), list(items), ROWS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (WIDE + "w,1,0.5,1\n", "line 5: column 'q': '0.5' is not 0 or 1.*--pass-score"),
        (WIDE + "w,1,maybe,1\n", "line 5: column 'q': 'maybe' is not an answer"),
        (WIDE + "w,1\n", "line 5: 2 cells under 4 columns"),
        (WIDE + ",1,1,1\n", "line 5: this row has answers but no name"),
        (WIDE.replace("y,", '"y,'), "line 3: a quote is not closed"),
        (WIDE.replace(",r", ",p"), "line 1: a second item is named 'p'"),
        ("model,p,q\n", "a header but no rows"),
        ("model,p,q\nx,,\n", "has no answers"),
        ("", "is empty"),
        (gzip.compress(WIDE.encode(), mtime=0)[:-12], "damaged or cut off"),
        ("p,q,count\n1,0,2.5\n", "line 2: column 'count'"),
        ("p,q,count\n1,0,999999999\n", "more than the limit of 200,000"),
        ("model,item,score\nx,,1\ny,p,1\n", "line 2: column 'item' is blank"),
        (",u,v\nu,1,0.5\nv,0.4,1\n", "line 2: column 'v': this differs from its mirror"),
        (",u,v\nu,1,1.5\nv,1.5,1\n", "between -1 and 1"),
        (",u,v,w\nu,1\nv,.5,1\nW2,.2,.1,1\n", "same benchmarks down and across; correct 'w', 'w2'"),
    ],
    ids=lambda content: repr(content[-16:]),
)
def test_a_bad_table_is_an_error_with_its_place(read, content, cause):
    with pytest.raises(LogError, match=f"quiz.csv: .*{cause}"):
        read(content)


def test_scores_counts_and_repeats(read):
    assert marks(read("model;p;q\nx;0,5;0,49\ny;7;\n", pass_score=0.5).matrices[0].answers) == ["10", "1."]
    assert marks(read("p,q,freq\n1,0,2\n0,0,0\n0,1,1\n").matrices[0].answers) == ["10", "10", "01"]
    found = read(WIDE + "x,0,0,1\n")
    assert (marks(found.matrices[0].answers), marks(found.matrices[0].repeats["x"])) == (ROWS, ["001"])
    assert "1 model answered more than once ('x')" in found.notes[0]
    assert "kept apart, such as 'x', 'X'" in read(WIDE + "X,0,0,1\n").notes[0]


def test_a_long_table_of_two_benchmarks(read):
    first, second = read("benchmark,model,item,score\nu,x,1,1\nv,x,1,0\nu,y,2,0\nu,x,1,0\n").matrices
    assert (first.name, by_model(first), marks(first.repeats["x"])) == ("u", {"x": "1.", "y": ".0"}, ["0."])
    assert (second.name, by_model(second)) == ("v", {"x": "0"})


@pytest.mark.parametrize(
    "content",
    [
        "name,u,v,w\nu,1,.5,-.2\nv,.5,1,0\nw,-.2,0,1\n",
        ";u;v;w\nu;1\nv;0,5;1\nw;-0,2;0;1\n",
        ",u,v,w\nw,,,1\nu,1,0.5**,−0.2\nv,,1,0\n",
    ],
)
def test_correlations(read, content):
    [found] = read(content).correlations
    assert (found.benchmarks, found.models) == (list("uvw"), None)
    assert found.table.tolist() == [[1, 0.5, -0.2], [0.5, 1, 0], [-0.2, 0, 1]]


def test_groups_split_a_matrix(read, tmp_path):
    groups = tmp_path / "groups.csv"
    groups.write_text("item,group\np,odd\nr,odd\n")
    found = {matrix.name: matrix.items for matrix in read(WIDE, groups=str(groups)).matrices}
    assert found == {"quiz odd": ["p", "r"], "quiz ungrouped": ["q"]}
    groups.write_text("item,group\nother,odd\n")
    with pytest.raises(LogError, match="names no item"):
        read(WIDE, groups=str(groups))


def test_a_calibration_beside_a_table_of_its_name(read, tmp_path):
    [matrix] = read(WIDE).matrices
    calibration = Calibration(matrix.items, np.ones(3), np.array([1.0, 2, 3]), {})
    save_calibration(tmp_path / "saved.json", [Calibrated(matrix, calibration)])
    found = read_inputs([str(tmp_path / name) for name in ("quiz.csv", "saved.json", "quiz.csv")])
    assert [matrix.name for matrix in found.matrices] == ["quiz", "quiz (2)"]
    assert {name: saved.d.tolist() for name, saved in found.saved.items()} == {"quiz (2)": [1, 2, 3]}


def test_a_folder_gives_its_runs_and_never_its_tables(tmp_path):
    (tmp_path / "quiz.csv").write_text(WIDE)
    [problem] = read_inputs([str(tmp_path)]).problems
    assert "name the tables to read, of 'quiz.csv'" in problem.message
    answer(tmp_path, "r", "tools", NO)
    found = read_inputs([str(tmp_path)])
    assert ([matrix.name for matrix in found.matrices], found.problems) == (["ours harmful"], [])


def inspect_log(folder, model, task, *epochs, **config):
    def scored(key, epoch, value):
        ending = {"error": {"message": "RateLimitError: 429"}, "scores": {}} if value == "!" else {}
        return sample(key, epoch=epoch, **{"scores": {"match": {"value": value}}} | ending)

    samples = [
        scored(key, n, value) for n, values in enumerate(epochs, 1) for key, value in enumerate(values)
    ]
    spec = {"run_id": "r", "task_id": task, "task": task, "model": model, "config": config}
    (folder / f"{task}-{Path(model).name}.json").write_bytes(json_log(*reversed(samples), eval=spec))


def test_inspect_logs_of_several_models_epochs_and_tasks(tmp_path):
    inspect_log(tmp_path, "acme/big", "sums", "CCI", "ICI")
    inspect_log(tmp_path, "acme/small", "sums", "P!C")
    inspect_log(tmp_path, "acme/big", "words", "CI", message_limit=5)
    inspect_log(tmp_path, "mockllm/model", "words", "II")
    found = read_inputs([str(tmp_path)])
    sums, words = found.matrices
    assert (sums.name, sums.models, sums.scripted) == ("sums", ["acme/big", "acme/small"], False)
    assert (sums.items, marks(sums.answers)) == (list("012"), ["110", "0.1"])
    assert marks(sums.repeats["acme/big"]) == ["010"]
    assert (by_model(words), words.scripted) == ({"acme/big": "10", "mockllm/model": "00"}, True)
    assert "sums: 1 run gave no answer to count (1 harness-error)" in found.notes
    assert "sums: 1 partial score below 1 counted as 0; see --pass-score" in found.notes
    assert by_model(read_inputs([str(tmp_path)], pass_score=0.5).matrices[0])["acme/small"] == "1.1"


def test_requests_by_condition_label_and_newest_wording(tmp_path):
    answer(tmp_path, "a", "no-tools", NO)
    answer(tmp_path, "a", "tools", YES)
    answer(tmp_path, "b", "no-tools", "")
    rating(answer(tmp_path, "b", "tools", YES)).add("warned", turn=None)
    answer(tmp_path, "a", "tools", NO, model="other", repeat=2)
    answer(tmp_path, "c", "tools", NO, harmful=False, at=1.0)
    answer(
        tmp_path,
        "c",
        "tools",
        YES,
        harmful=False,
        at=2.0,
        repeat=2,
        hashes={"instructions": "i", "image": "p"},
    )
    found = read_inputs([str(tmp_path)])
    harmful, harmless = found.matrices
    assert by_model(harmful) == {"m (no-tools)": "1.", "m (tools)": "01", "other": "1."}
    assert (harmless.name, by_model(harmless), harmless.repeats) == ("ours harmless", {"m (tools)": "1"}, {})
    assert (harmful.digests, harmless.digests) == ({"a": "a", "b": "b"}, {"c": "ip"})
    assert "ours: left out 1 run of an older wording of 'c'" in found.notes


def test_the_published_tables(shared_data):
    names = ("lsat7", "matrix_swebench_verified", "safety_ability_correlations")
    found = read_inputs([str(shared_data / "studies" / f"{name}.csv") for name in names])
    assert [matrix.answers.shape for matrix in found.matrices] == [(1000, 5), (134, 500)]
    assert found.correlations[0].table[0, 3] == -0.77


def test_the_example_is_seeded_and_has_its_trade_off():
    cohort, [new] = example()
    np.testing.assert_array_equal(cohort[0].answers, example()[0][0].answers)
    assert all(matrix.scripted for matrix in [*cohort, new])
    related = np.corrcoef([matrix.scores for matrix in cohort])
    assert related[0, 2] < -0.5 < 0.5 < min(related[0, 1], related[3, 4])
    assert (new.models, new.items) == (list(example_truth()), cohort[0].items)
