import json

import pytest
from hypothesis import given

from tests.trajectories.formats import damage
from tests.trajectories.formats.codex_logs import (
    FORK,
    PARENT,
    ROLLOUT,
    call,
    event,
    item,
    line,
    meta,
    output,
    say,
    tokens,
)


@pytest.fixture
def read(tmp_path):
    def only_run(records):
        (run,) = damage.survives(tmp_path / "log", damage.as_lines(records))
        return run

    return only_run


def test_a_rollout(read):
    run = read(ROLLOUT)
    summary, first = run.summary(), run.turn(1)
    assert (summary.format, summary.id, summary.model, summary.stop_reason) == (
        "codex",
        PARENT,
        "coder",
        None,
    )
    assert (summary.turns, summary.tool_calls, summary.input_tokens, summary.output_tokens) == (2, 2, 160, 20)
    assert (summary.compactions, run.header.context_window) == (1, 9000)
    assert [message.role for message in run.prompts] == ["system", "harness", "harness", "user"]
    assert (first.reply.reasoning, first.reply.usage.cache_read_tokens) == ("Scales first.", 4)
    assert [(e.command, e.result.exit_code, e.result.output) for e in first.exchanges] == [
        ("./weigh", 3, "no scales"),
        ("apply_patch *** Begin Patch", 0, "Patched."),
    ]


@pytest.mark.parametrize("place", [0, 1, 2], ids=["before the items", "before the output", "after it"])
def test_each_count_finds_its_response(read, place):
    records = [meta(), say("user", "Go.")]
    for call_id, count in (("a", tokens(100, 100)), ("b", tokens(200, 300))):
        step = [call(call_id, "ls"), output(call_id, "")]
        records += [*step[:place], count, count, *step[place:]]
    assert [turn.context_tokens for turn in read(records).turns()] == [100, 200]


def test_a_request_without_items_counts_in_the_totals_only(read):
    run = read([*ROLLOUT, say("user", "Again."), tokens(7, 167), say("assistant", "No."), tokens(80, 247)])
    assert [turn.context_tokens for turn in run.turns()] == [100, 60, 80]
    assert run.summary().input_tokens == 247


@pytest.mark.parametrize(
    ("text", "ending", "expected"),
    [
        ("Exit code: 1\nWall time: 2 seconds\nTotal output lines: 9\nOutput:\nhi", {}, (1, "hi", True)),
        ("Command: a\nb\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n", {}, (0, "", False)),
        (
            "Wall time: 1.0 seconds\nProcess running with session ID 4\nOutput:\nhi",
            {"exit_code": 1},
            (None, "Process running with session ID 4\nhi", False),
        ),
        ("hi", {"exit_code": 5}, (5, "hi", True)),
        ('{"metadata": {"exit_code": 9}}', {}, (None, '{"metadata": {"exit_code": 9}}', False)),
        ("apply_patch verification failed", {}, (None, "apply_patch verification failed", True)),
    ],
)
def test_outputs(read, text, ending, expected):
    run = read([meta(), call("a", "x"), output("a", text), event("exec_command_end", call_id="a", **ending)])
    result = run.turn(1).exchanges[0].result
    assert (result.exit_code, result.output, result.failed) == expected


@pytest.mark.parametrize("by", ["ids", "timestamps"])
def test_a_fork_does_not_count_its_parents_responses(read, by):
    def started(turn_id):
        return [event("task_started", turn_id=turn_id)] if by == "ids" else []

    answer = say("assistant", "Figs.", second=0 if by == "ids" else 4)
    copied = [ROLLOUT[0], *started(PARENT), *ROLLOUT[1:]]
    own = [*started(FORK), say("user", "And?"), tokens(60, 160), answer, tokens(70, 230)]
    summary = read([meta(FORK, forked_from_id=PARENT), *copied, *own]).summary()
    assert (summary.id, summary.forked_from, summary.inherited_turns) == (FORK, PARENT, 2)
    assert (summary.turns, summary.input_tokens) == (3, 70)


def test_the_earliest_files_have_bare_items(read):
    shell = item("local_shell_call", call_id="a", action={"command": ["bash", "-lc", "ls"]})
    items = [record["payload"] for record in (say("user", "List."), shell, output("a", "pears"))]
    run = read([{"id": PARENT, "timestamp": "2025", "instructions": None}, {"record_type": "state"}, *items])
    (exchange,) = run.turn(1).exchanges
    assert (run.id, exchange.command, exchange.result.output) == (PARENT, "ls", "pears")
    assert run.summary().input_tokens is None


def test_joined_rollouts_are_separate_runs_but_a_resumed_one_is_not(tmp_path):
    records = [*ROLLOUT, meta(), say("user", "Hm?"), say("assistant", "No."), meta(FORK), *ROLLOUT[1:]]
    runs = damage.survives(tmp_path / "log", damage.as_lines(records))
    assert [(run.id, run.summary().turns) for run in runs] == [(PARENT, 3), (FORK, 2)]


def test_a_first_line_may_be_long(read):
    assert read([meta(base_instructions={"text": "x" * 200_000})]).id == PARENT


def test_a_half_written_line_changes_nothing(read, tmp_path):
    for size in range(1, len(ROLLOUT)):
        data = damage.as_lines(ROLLOUT[:size]) + json.dumps(ROLLOUT[size]).encode()[:-9]
        (during,) = damage.survives(tmp_path / "log", data)
        assert (during.id, during.summary()) == (PARENT, read(ROLLOUT[:size]).summary())


def test_other_payloads_are_no_log(tmp_path):
    for record in (line("push", {"id": 1}), {"id": "7", "timestamp": 1, "instructions": "Stir."}):
        assert not damage.survives(tmp_path / "log", damage.as_lines([record] * 3))


FORKED = [meta(FORK, forked_from_id=PARENT), *ROLLOUT, event("task_started", turn_id=FORK), *ROLLOUT[-2:]]


@given(data=damage.damaged(FORKED, damage.as_lines))
def test_damage_is_survived(tmp_path_factory, data):
    damage.survives(tmp_path_factory.getbasetemp() / "codex", data)


def test_any_value_may_have_the_wrong_type(tmp_path):
    damage.survives_every_retyping(tmp_path / "log", FORKED, damage.as_lines, ([[]], {"type": []}, 7))
