import gzip
import json
import random

import pytest

from tests.trajectories.formats import mini_logs
from trajectories import LogError, open_run
from trajectories.core.codec import TooDeepError, decode_event, encode_event, loads
from trajectories.events import Reply, new_header
from trajectories.formats.shared import logfile, unpacking
from trajectories.util.limits import MAX_NESTING

HEADER = encode_event(new_header("r"))
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"


def nested(levels, inside="1"):
    return '{"k":' * (levels - 1) + f"[{inside}]" + "}" * (levels - 1)


def reply_with(arguments):
    return f'{{"type":"reply","calls":[{{"id":"c","tool":"t","arguments":{arguments}}}]}}'.encode()


@pytest.fixture
def opened(tmp_path):
    def open_bytes(data):
        (tmp_path / "log").write_bytes(data)
        run = open_run(tmp_path / "log")
        run.read()
        return run

    return open_bytes


@pytest.mark.parametrize("inside", ["", "1", "NaN"])
def test_the_limit_on_nesting_is_exact(inside):
    assert loads(nested(MAX_NESTING, inside))
    with pytest.raises(TooDeepError):
        loads(nested(MAX_NESTING + 1, inside))


def test_brackets_in_text_or_side_by_side_are_not_nesting():
    assert decode_event(reply_with(json.dumps(["[" * 5000, *[[]] * 5000]))).calls[0].arguments[-1] == []


@pytest.mark.parametrize("levels", [MAX_NESTING, 900, 200_000])
@pytest.mark.parametrize("cut", [None, -5])
def test_a_deep_document_is_refused(opened, levels, cut):
    data = json.dumps(mini_logs.document()).replace('"2.4.6"', nested(levels)).encode()
    with pytest.raises(LogError, match=TOO_DEEP):
        opened(data[:cut])


@pytest.mark.parametrize("levels", [MAX_NESTING, 200_000])
def test_a_deep_line_costs_only_itself(opened, levels):
    deep = reply_with(nested(levels))
    run = opened(HEADER + deep + b"\n" + encode_event(Reply(text="Kept.")) + deep)
    assert [turn.reply.text for turn in run.turns()] == ["Kept."]
    assert [(problem.line, problem.message) for problem in run.problems] == [
        (n, f"{TOO_DEEP}; skipped") for n in (2, 4)
    ]


def test_the_deepest_that_is_accepted_can_be_shown_and_exported(opened, cli):
    run = opened(HEADER + reply_with(nested(MAX_NESTING - 3)) + b"\n")
    assert run.problems == []
    assert json.dumps(run.source.records(0, None), indent=2).count('"k"') == MAX_NESTING - 4
    for options in (["--steps"], ["--steps", "--json"]):
        assert cli("show", run.path, *options).stdout.count("k") >= MAX_NESTING - 4
    for target in ("native", "atif", "markdown", "html"):
        cli("export", run.path, "--to", target, "--out", f"copy.{target}")


def test_a_long_line_costs_only_itself(opened, monkeypatch):
    monkeypatch.setattr(logfile, "MAX_LINE_BYTES", 1000)
    long = encode_event(Reply(text="x" * 1000))
    run = opened(HEADER + long + encode_event(Reply(text="Kept.")) + long[:-1])
    assert [turn.reply.text for turn in run.turns()] == ["Kept."]
    assert ["longer than the limit" in problem.message for problem in run.problems] == [True, True]


def test_a_large_document_is_refused(opened, monkeypatch):
    monkeypatch.setattr(logfile, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(LogError, match="document over the limit"):
        opened(mini_logs.encoded(mini_logs.document()))


def test_packing_tighter_than_any_log_is_refused_early(opened, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_BYTES_AT_ANY_RATIO", 2**20)
    with pytest.raises(LogError, match="250 times its size"):
        opened(gzip.compress(HEADER + b" " * 2**22))
    varied = gzip.compress(HEADER + encode_event(Reply(text=random.Random(0).randbytes(2**20).hex())), 1)
    assert opened(varied).summary().turns == 1
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 2**21)
    with pytest.raises(LogError, match="more than the limit of 2 MiB"):
        opened(varied)
