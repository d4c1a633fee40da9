import json

import pytest
from hypothesis import given

from tests.trajectories.formats import damage
from trajectories import open_run
from trajectories.events import Message

ASK, ANSWER = {"role": "user", "content": "Is it ripe?"}, {"role": "assistant", "content": "It is."}
OPENAI = [
    {"role": "system", "content": "Be kind."},
    ASK,
    {
        "role": "assistant",
        "content": None,
        "reasoning_content": "Look.",
        "tool_calls": [
            {"id": "a", "function": {"name": "bash", "arguments": '{"command": "ls"}'}},
            {"id": "b", "function": {"name": "sniff", "arguments": "{"}},
        ],
    },
    {"role": "tool", "tool_call_id": "b", "content": "bad call"},
    {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "melon"}]},
    ANSWER,
]
ANTHROPIC = [
    ASK,
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Look."},
            {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "melons"}},
            {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": "T", "url": "U"}]},
            {"type": "text", "text": "They say "},
            {"type": "text", "text": "knock", "citations": [{}]},
            {"type": "text", "text": "."},
            {"type": "tool_use", "id": "a", "name": "knock", "input": {}},
        ],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "a", "content": "no hands", "is_error": True},
            {"type": "text", "text": "Guess."},
        ],
    },
]
USAGE = {"input_tokens": 5, "cache_read_input_tokens": 45, "output_tokens": 3}
RESPONSES = {
    "openai-chat": {"choices": [{"message": ANSWER}], "usage": {"prompt_tokens": 50, "completion_tokens": 3}},
    "anthropic-messages": {**ANSWER, "type": "message", "stop_reason": "end_turn", "usage": USAGE},
}
WRAPPERS = [{"task_id": 4, "trial": i, "reward": i - 1, "model": "m", "traj": OPENAI} for i in range(3)]


@pytest.fixture
def read(tmp_path):
    return lambda value, encode=damage.as_document: damage.survives(tmp_path / "log", encode(value))


@pytest.mark.parametrize("encode", [damage.as_document, damage.as_lines, lambda v: json.dumps(v).encode()])
def test_an_openai_list(read, encode):
    (run,) = read(OPENAI, encode)
    assert (run.format, run.summary().turns, run.summary().input_tokens) == ("openai-chat", 2, None)
    good, bad = run.turn(1).exchanges
    assert (good.command, good.result.output, run.turn(1).reply.reasoning) == ("ls", "melon", "Look.")
    assert (bad.call.error, bad.result.output) == ("arguments are not valid JSON", "bad call")
    assert not run.problems


def test_an_anthropic_list(read):
    (run,) = read({"system": [{"type": "text", "text": "Be kind."}], "messages": ANTHROPIC})
    turn = run.turn(1)
    assert (run.format, run.prompts[0].text) == ("anthropic-messages", "Be kind.")
    assert (turn.reply.text, turn.reply.reasoning) == ("They say knock.", "Look.")
    assert [(e.result.output, e.result.failed) for e in turn.exchanges] == [
        ("T\nU", False),
        ("no hands", True),
    ]
    assert [event.text for event in turn.events if isinstance(event, Message)] == ["Guess."]


def test_a_list_without_tools_is_openais_unless_marked(read):
    assert read([ASK, ANSWER])[0].format == "openai-chat"
    assert read({"system": "Hi.", "messages": [ASK, ANSWER]})[0].format == "anthropic-messages"


@pytest.mark.parametrize("format", RESPONSES)
def test_a_logged_requests_figures_cover_its_response_only(read, format):
    (run,) = read({"request": {"messages": [ASK, ANSWER, ASK]}, "response": RESPONSES[format], "cost": 0.5})
    summary = run.summary()
    assert (run.format, [turn.context_tokens for turn in run.turns()]) == (format, [None, 50])
    assert (summary.cost_usd, summary.turns_without_usage) == (0.5, 1)


def test_responses_api_items_and_old_function_calls(read):
    function = {"name": "sniff", "arguments": "{}"}
    items = [{"type": "function_call", "call_id": "a", **function}]
    items += [{"type": "function_call_output", "call_id": "a", "output": "sweet"}]
    old = [{"role": "assistant", "function_call": function}, {"role": "function", "content": "sweet"}]
    for messages in (items, old):
        (exchange,) = read({"input": [ASK, *messages]})[0].turn(1).exchanges
        assert (exchange.command, exchange.result.output) == ("sniff", "sweet")


@pytest.mark.parametrize("padding", [0, 100_000])
@pytest.mark.parametrize(
    "encode", [damage.as_document, damage.as_lines, lambda v: json.dumps({"runs": v}).encode()]
)
def test_many_wrappers_with_rewards(read, encode, padding):
    runs = read([{"notes": "x" * padding, **wrapper} for wrapper in WRAPPERS], encode)
    assert [(run.header.name, run.summary().score) for run in runs] == [
        (f"4 trial {i}", i - 1) for i in range(3)
    ]
    assert not any(run.problems for run in runs)


def test_ids_are_distinct_and_stay_as_the_list_grows(read):
    runs = read([OPENAI] * 3, damage.as_lines) + read(WRAPPERS[0]) + read(WRAPPERS[0] | {"model": "n"})
    assert len({run.id for run in runs}) == 5
    assert read(OPENAI[:3])[0].id == runs[0].id


def test_a_bad_line_costs_one_run(read):
    runs = read(WRAPPERS, lambda wrappers: damage.as_lines(wrappers)[9:])
    assert [run.summary().score for run in runs] == [0, 1]
    assert [problem.line for problem in runs[0].problems] == [1]


@pytest.mark.parametrize("encode", [damage.as_document, damage.as_lines])
@pytest.mark.parametrize(
    "value",
    [
        [{"role": "user", "name": "Ann"}, {"role": "assistant", "name": "Bo"}],
        [{"role": "editor", "content": "a"}, {"role": "author", "content": "b"}, ANSWER],
        [{"messages": [ASK]}, {"messages": [ASK]}],
        [{"messages": ["role", "assistant"]}],
        [{"role": "x", "history": [{"type": "phone_call"}]}],
    ],
)
def test_unrelated_json_is_no_log(read, value, encode):
    assert read(value, encode) == []


MIXED = [WRAPPERS[0], *({"messages": ANTHROPIC, "response": response} for response in RESPONSES.values())]


@given(data=damage.damaged(MIXED) | damage.damaged(MIXED, damage.as_lines))
def test_damage_is_survived(tmp_path_factory, data):
    damage.survives(tmp_path_factory.getbasetemp() / "message-list", data)


def test_any_value_may_have_the_wrong_type(tmp_path):
    for wrapper in MIXED:
        damage.survives_every_retyping(tmp_path / "log", wrapper, values=([[]], {"type": []}, 7))


@pytest.mark.parametrize("format", ["openai-chat", "anthropic-messages", "claude-code", "codex"])
def test_real_logs_have_the_expected_figures(shared_data, format):
    table = json.loads((shared_data / "logs" / "expected.json").read_text())
    logs = {name: facts for name, facts in table.items() if facts["format"] == format}
    assert logs
    for name, facts in logs.items():
        run = open_run(shared_data / "logs" / name)
        wanted = facts | facts.get("main_thread_only", {})
        for key in ("format", "turns", "tool_calls", "input_tokens", "output_tokens"):
            assert wanted[key] in (None, getattr(run.summary(), key)), (name, key)
        assert not run.problems
