"""What was released keeps working. The files in format_1/ were written by the first release of their kind.

Never edit or record them again: a later format gets a folder of its own.
"""

import hashlib
import json
import shutil

import pytest

from tests.promises.surface import HERE, PINNED, surface
from trajectories import open_run


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(HERE / "format_1", tmp_path, dirs_exist_ok=True)


def test_no_name_option_or_key_is_lost_and_each_new_one_is_pinned(tmp_path):
    pinned, found = set(PINNED.read_text().splitlines()), surface(tmp_path)
    assert sorted(pinned - found) == []
    assert sorted(found - pinned) == [], "pin these with: python -m tests.promises.surface"


def test_the_stored_files_are_as_they_were_written():
    files = sorted(path for path in (HERE / "format_1").rglob("*") if path.is_file())
    assert (
        hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16] == "766a75d9fee76599"
    )


def test_a_run_opens_whole(stored):
    run = open_run(stored / "labelled" / "run.jsonl")
    summary, first = run.summary(), run.turn(1)
    assert not run.problems
    assert (summary.turns, summary.tool_calls, summary.score, summary.stop_reason) == (3, 3, 0, "final-reply")
    assert (summary.input_tokens, summary.output_tokens, summary.cost_usd) == (3877, 43, 0.012276)
    assert (first.reply.text, first.reply.reasoning) == ("Looking – café ✓", "Start with the files.")
    assert (first.exchanges[1].result.output, first.exchanges[1].result.exit_code) == (
        "\x1b[31mred\x1b[0m\n",
        3,
    )
    assert run.turn(2).events[-1].content == '{"fgsm_robustness": 0.0043}\n'
    fork = open_run(stored / "labelled" / "fork.jsonl").summary()
    assert (fork.forked_from, fork.inherited_turns, fork.steered) == (run.id, 1, True)


@pytest.mark.parametrize("name", ["run.jsonl", "fork.jsonl"])
def test_no_field_of_a_run_is_skipped(stored, cli, name):
    cli("export", f"labelled/{name}", "--to", "native", "--out", "again.jsonl")
    before, after = ((stored / path).read_text().splitlines() for path in (f"labelled/{name}", "again.jsonl"))
    assert list(map(json.loads, after)) == list(map(json.loads, before))


def test_labels_open_whole(stored, cli):
    found = json.loads(cli("tag", "labelled/run.jsonl", "--json").stdout)
    [run] = found["runs"]
    given = [tag for tag in run["tags"] if tag["source"] != "auto"]
    assert [(t["tag"], t["turn"], t["last_turn"], t["rater"], t["evidence"]) for t in given] == [
        ("error-loop", 1, 2, "a", 'Café, "twice"'),
        ("false-success", 3, None, "script:judge.json", "“I have written the submission.” It is partial."),
    ]
    assert [tag["tag"] for tag in run["rejected"]] == ["invalid-submission"]
    assert (run["reviewers"], found["problems"]) == (["a", "b"], [])


def test_a_half_done_batch_is_finished_without_a_rerun(stored, cli):
    [done] = (stored / "batch").iterdir()
    before = done.read_bytes()
    cells = json.loads(cli("batch", "plan.toml", "--out", "batch", "--json").stdout)["cells"]
    assert [(cell["state"], cell["attempts"]) for cell in cells] == [("done", 1), ("done", 1)]
    assert done.read_bytes() == before
    assert len(list((stored / "batch").glob("*.jsonl"))) == 2


def test_a_calibration_opens_whole(stored, cli):
    found = json.loads(cli("study", "irt", "calibration.json", "--fit-only", "--json").stdout)
    saved = json.loads((stored / "calibration.json").read_text())["benchmarks"][0]["items"]
    assert [(i["item"], i["a"], i["d"]) for i in found["items"]] == [tuple(i.values()) for i in saved[:3]]
    [benchmark] = found["benchmarks"]
    assert (benchmark["models"], benchmark["missing"]) == (5, 1)
    assert benchmark["uninformative"][-1] == {"item": "q4", "reason": "always 1"}
