import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.builders import encoded, run_events, turn_events, write_run
from trajectories import LogError, load_runs, open_run
from trajectories.events import new_header
from trajectories.formats.native import first_run, native_lines
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.writer import RunWriter

LINES = encoded(run_events()).splitlines(keepends=True)


def test_unknown_figures_are_none(opened):
    summary = opened(encoded([new_header("id"), *turn_events(1)])).summary()
    unknown = ("input_tokens", "output_tokens", "cost_usd", "peak_context", "score", "stop_reason")
    assert [getattr(summary, name) for name in unknown] == [None] * 6


def test_opening_reads_only_as_far_as_the_turn_asked_for(tmp_path):
    run = open_run(write_run(tmp_path / "run", run_events(["x"] * 500)))
    assert run.turn(1).exchanges[0].result.output == "x"
    assert len(run.outlines) == 2


def test_a_copy_keeps_unknown_events_and_fields(opened):
    data = b"".join([*LINES[:3], b'{"type":"weather","sky":1}\n', b'{"mood":2,' + LINES[3][1:], *LINES[4:]])
    run = opened(data)
    assert (run.problems, run.turn(1).exchanges[0].result.output) == ([], "one\n")
    assert b"".join(native_lines(run)) == data


def test_nulls_and_whole_floats_are_read(opened):
    run = opened(LINES[0] + b'{"type":"reply","turn":1.0,"text":null,"calls":null}\n')
    assert (run.problems, run.turn(1).reply.text) == ([], "")


def test_a_newer_version_is_read_with_a_warning(opened):
    run = opened(b"".join(LINES).replace(b'"version":1', b'"version":2'))
    assert run.summary().turns == 3
    assert "upgrade" in run.problems[0].message


def test_a_lost_reply_keeps_its_turn_in_a_copy_too(opened):
    damaged = opened(b"".join([*LINES[:4], b"oops\n", *LINES[5:]]))
    copy = opened(b"".join(native_lines(damaged)))
    assert list(copy.turns()) == list(damaged.turns())
    assert copy.turn(2).exchanges[0].result.output == "two\n"
    assert [problem.message for problem in copy.problems] == ["turn 2 has no reply"]


def test_joined_runs_are_read_apart(tmp_path):
    second = encoded(run_events(["x"], run_id="other", score=1.0))
    (path := tmp_path / "all.jsonl").write_bytes(b"".join(LINES) + second + b"oops\n")
    one, two = load_runs(path)
    assert [(run.summary().turns, run.summary().score) for run in (one, two)] == [(3, 0.5), (1, 1)]
    assert (list(native_lines(one)), b"".join(native_lines(two))) == (LINES, second)
    assert (one.problems, [problem.line for problem in two.problems]) == ([], [len(LINES) + 6])
    alone = first_run(LogFile(path))
    assert alone.summary().turns == 3 and "all.jsonl#other" in alone.problems[0].message


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(cuts=st.lists(st.integers(0, 900), max_size=12), line_end=st.sampled_from([b"\n", b"\r\n"]))
def test_a_growing_file_read_in_steps_equals_it_read_at_once(tmp_path, cuts, line_end):
    lines = encoded(run_events(["é\u2028", "☃", "three"])).splitlines()
    rest = line_end.join([*lines[1:4], b"oops", *lines[5:], b""])
    path = tmp_path / "run"
    path.write_bytes(lines[0] + line_end)
    growing = open_run(path)
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        with path.open("ab") as file:
            file.write(rest[start:stop])
        growing.read()
    whole = open_run(path)
    assert (growing.summary(), list(growing.turns())) == (whole.summary(), list(whole.turns()))
    assert growing.problems == whole.problems


def test_an_unfinished_line_is_cut_off_only_once_its_writer_is_gone(tmp_path):
    path = tmp_path / "run"
    with RunWriter(path) as writer:
        writer.write(new_header("id"))
        with path.open("ab") as file:
            file.write(LINES[2][:30])
        run = open_run(path)
        run.source.keep_open()
        run.read()
        assert run.problems == []
    run.read()
    assert [(problem.line, "cut off" in problem.message) for problem in run.problems] == [(2, True)]


def test_lone_surrogates_and_invalid_utf8_can_be_recorded(tmp_path):
    outputs = ["\ud83d alone", b"\xff\xfe".decode(errors="surrogateescape")]
    with RunWriter(tmp_path / "run") as writer:
        for event in run_events(outputs):
            writer.write(event)
    assert all(json.loads(line) for line in (tmp_path / "run").read_text("utf-8").splitlines())
    assert [turn.exchanges[0].result.output for turn in open_run(tmp_path / "run").turns()] == outputs


def test_a_file_that_vanishes_is_a_log_error(tmp_path):
    run = open_run(write_run(tmp_path / "run"))
    run.path.unlink()
    with pytest.raises(LogError, match="no longer"):
        run.summary()


def test_a_folder_gives_its_logs_and_an_id_picks_one(tmp_path):
    (tmp_path / "deep").mkdir()
    write_run(tmp_path / "a.jsonl", run_events(run_id="first"))
    write_run(tmp_path / "deep" / "b.jsonl", run_events(run_id="second"))
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    assert [run.id for run in load_runs(tmp_path)] == ["first", "second"]
    assert open_run(f"{tmp_path}#second").path.name == "b.jsonl"
    with pytest.raises(LogError, match="PATH#ID"):
        open_run(tmp_path)


def test_the_example_in_the_specification_is_a_sound_run(opened):
    page = (Path(__file__).parents[3] / "docs" / "run-format.md").read_text("utf-8")
    run = opened(page.partition("```jsonl\n")[2].partition("```")[0].encode())
    assert (run.summary().turns, run.summary().input_tokens, run.problems) == (2, 95, [])
