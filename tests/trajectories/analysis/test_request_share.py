import pytest

from tests.builders import write_run
from trajectories import open_run
from trajectories.analysis.context import request_share
from trajectories.events import Call, Message, Notice, Reply, Result, Usage, new_header
from tui.widgets.context_chart import dilution

OPENING = [new_header("id"), Message(role="system", text="s" * 400), Message(role="user", text="r" * 400)]


@pytest.fixture
def outlines_of(tmp_path):
    def read(*events):
        run = open_run(write_run(tmp_path / "a.jsonl", events))
        run.read()
        return run.outlines

    return read


def shares(outlines):
    return [request_share(outlines, number) for number in range(1, len(outlines) + 1)]


def reply(turn, context):
    return Reply(turn=turn, usage=Usage(input_tokens=context))


def repeat(turn):
    return Message(turn=turn, role="user", text="r" * 400, repeats_request=True)


def test_the_share_falls_and_only_a_repeat_raises_it(outlines_of):
    aside = Message(turn=1, role="user", text="x" * 400)
    outlines = outlines_of(*OPENING, reply(1, 500), aside, reply(2, 1000), repeat(2), reply(3, 1250))
    assert shares(outlines) == [0.2, 0.1, 0.16]
    assert "".join(glyph for _, glyph in dilution(outlines, 20)) == "█▄▆"


def test_without_token_counts_it_goes_by_characters_and_a_withdrawn_draft_is_gone(outlines_of):
    outlines = outlines_of(
        *OPENING,
        Reply(turn=1, calls=[Call(id="a", tool="bash", command="c" * 200)]),
        Result(turn=1, call_id="a", output="o" * 600),
        Reply(turn=2, text="d" * 9000),
        Notice(turn=2, kind="withdrawn"),
        repeat(2),
        Reply(turn=3),
    )
    assert shares(outlines) == [0.5, 0.25, 0.4]


def test_the_opening_is_never_more_than_the_first_context(outlines_of):
    assert shares(outlines_of(*OPENING, reply(1, 100))) == [0.5]


def test_it_is_unknown_without_a_count_and_after_a_compaction(outlines_of):
    compaction = Notice(turn=2, kind="compaction", text="summary")
    outlines = outlines_of(*OPENING, reply(1, 500), reply(2, None), compaction, reply(3, 300))
    assert shares(outlines) == [0.2, None, None]


def test_a_log_without_a_request_has_no_line(outlines_of):
    outlines = outlines_of(new_header("id"), reply(1, 500))
    assert (shares(outlines), dilution(outlines, 20)) == ([None], [])
