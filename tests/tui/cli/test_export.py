import gzip

import pytest
from msgspec.structs import replace

from tests.builders import encoded, run_events, write_run
from tests.trajectories.formats import mini_logs
from trajectories import load_runs, open_run
from trajectories.export import write_new_file
from trajectories.formats.native import native_lines


def contents(run):
    return replace(run.summary(), path="", format=""), run.prompts, list(run.turns()), run.problems


def test_another_tools_run_is_the_same_in_the_native_format(cli, tmp_path):
    (tmp_path / "a.json").write_bytes(mini_logs.encoded(mini_logs.counting(["é\r\n", "\ud800"])))
    done = cli("export", "a.json", "--to", "native", "--out", "new/a.jsonl")
    copy = open_run(tmp_path / "new" / "a.jsonl")
    assert (done.stdout, copy.format, copy.header.source_format) == ("", "native", "mini-swe-agent")
    assert contents(copy) == contents(open_run(tmp_path / "a.json"))


def test_real_runs_are_the_same_in_the_native_format(shared_data, tmp_path):
    for run in load_runs(shared_data / "logs" / "mini-swe-agent", shared_data / "outcomes"):
        write_new_file(tmp_path / run.id, native_lines(run))
        assert contents(open_run(tmp_path / run.id)) == contents(run)


def test_a_native_copy_is_plain_and_without_the_damage(cli, tmp_path):
    clean = encoded(run_events())
    (tmp_path / "a.gz").write_bytes(gzip.compress(clean.replace(b"\n", b"\r\n") + b"oops\n"))
    assert "line 10" in cli("export", "a.gz", "--to", "native", "--out", "b.jsonl").stderr
    assert (tmp_path / "b.jsonl").read_bytes() == clean


def test_a_file_is_never_overwritten(cli, tmp_path):
    write_run(tmp_path / "a.jsonl")
    (tmp_path / "b.jsonl").write_text("mine")
    assert "exists" in cli("export", "a.jsonl", "--to", "native", "--out", "b.jsonl", code=1).stderr
    assert (tmp_path / "b.jsonl").read_text() == "mine"


def test_a_failure_leaves_no_file(cli, tmp_path):
    (tmp_path / "empty").touch()
    cli("export", "empty", "--to", "native", "--out", "b.jsonl", code=1)
    cli("export", "empty", "--to", "papyrus", "--out", "b.jsonl", code=2)
    assert not (tmp_path / "b.jsonl").exists()


@pytest.mark.parametrize(
    ("to", "opening"), [("markdown", "# run_017"), ("html", "<!doctype html>"), ("atif", "{")]
)
def test_a_sample_is_written_in_each_form(cli, tmp_path, to, opening):
    cli("export", "run_017", "--to", to, "--out", "copy")
    assert (tmp_path / "copy").read_text(encoding="utf-8").startswith(opening)


def test_one_of_several_runs_must_be_picked(cli, tmp_path):
    for name in ("a", "b"):
        write_run(tmp_path / f"{name}.jsonl", run_events(run_id=name))
    assert "PATH#ID" in cli("export", ".", "--to", "markdown", "--out", "b.md", code=1).stderr
    cli("export", ".#b", "--to", "markdown", "--out", "b.md")
    assert "- id: b\n" in (tmp_path / "b.md").read_text(encoding="utf-8")


def test_the_ending_chooses_the_format_and_a_dash_prints(cli, tmp_path):
    path = write_run(tmp_path / "a.jsonl")
    cli("export", path, "--out", "a.HTML")
    assert (tmp_path / "a.HTML").read_text().lower().startswith("<!doctype html")
    assert "add --to native|atif" in cli("export", path, "--out", "a.txt", code=2).stderr
    assert cli("export", path, "--to", "native", "--out", "-").stdout == path.read_text()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.HTML", "a.jsonl"]
