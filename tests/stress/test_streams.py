"""Nobody is listening."""

import os

import pytest

from trajectories.catalog.entries import list_runs


@pytest.fixture(params=["closed", "unread"])
def no_listener(request):
    def cut_off():
        if request.param == "closed":
            os.closerange(0, 3)
        else:
            reader, writer = os.pipe()
            os.close(reader)
            os.dup2(writer, 1)
            os.dup2(writer, 2)

    return {"preexec_fn": cut_off, "code": 0 if request.param == "closed" else 1}


def test_a_batch_runs_to_its_end(cli, tmp_path, no_listener):
    (tmp_path / "agent.json").write_text('[{"commands": ["echo"]}, {"text": "Done."}]')
    (tmp_path / "plan.toml").write_text('models = ["script:agent.json"]\nvariants = ["baseline"]')
    cli("batch", "plan.toml", "--out", "runs", "--sandbox", "local", **no_listener)
    assert [entry.summary.stop_reason for entry in list_runs(tmp_path / "runs")] == ["final-reply"]


def test_a_note_that_nobody_reads_is_no_failure(cli, tmp_path, no_listener):
    cli("export", "run_017", "--to", "native", "--out", "a.jsonl", **no_listener | {"code": 0})
    assert [entry.summary.stop_reason for entry in list_runs(tmp_path / "a.jsonl")] == ["final-reply"]
