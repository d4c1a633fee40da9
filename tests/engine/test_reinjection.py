"""Repeating the request: on a task of the test's own, and then on the audit."""

import pytest

from engine import RunSpec, run_agent
from engine.controls import Controls
from engine.journal import Journal
from engine.loop import AgentLoop
from engine.sandboxes import choose_sandbox
from engine.tasks import Reminder
from tests.builders import write_run
from tests.engine.test_loop import Replies, SayYes, runs
from trajectories import open_run
from trajectories.analysis.story import story_of
from trajectories.events import Message, Notice, Reply, Result, Usage, new_header
from trajectories.tagging.detectors import early_termination, false_success

REQUEST = Message(role="user", text="Say yes.")
YES = runs("echo yes > answer")


class Watched(Replies):
    def __init__(self, *replies):
        super().__init__(*replies)
        self.had_tools = []

    def reply(self, history, tools, controls):
        self.had_tools.append(bool(tools))
        return super().reply(history, tools, controls)


@pytest.fixture
def play(new_sink):
    def run(*replies, final_only, recorded=None, **limits):
        task, model, sink = SayYes(), Watched(*replies), new_sink()
        task.reminder = Reminder(REQUEST, final_only)
        journal = Journal(sink, recorded or [new_header("id"), REQUEST])
        journal.answer_open_calls("killed")
        spec = RunSpec(model="", variant="", sandbox="local", **limits)
        sandbox = choose_sandbox(spec, Controls(), allow_local=True)
        AgentLoop(spec, task, model, sandbox, journal, Controls()).run()
        return journal.events, model.had_tools

    return run


def plot(events):
    words = {Reply: lambda e: e.text or "call", Message: lambda e: "repeat" if e.repeats_request else "user"}
    words[Notice] = lambda e: e.kind * (e.kind == "withdrawn")
    return " ".join(
        filter(None, [*(words[type(e)](e) for e in events if type(e) in words), events[-1].reason])
    )


def test_the_draft_is_withdrawn_and_one_answer_follows_even_at_the_turn_limit(play):
    events, had_tools = play(YES, Reply(text="draft"), Reply(text="answer"), final_only=True, max_turns=2)
    assert plot(events) == "user call draft withdrawn repeat answer final-reply"
    assert had_tools == [True, True, False]


def test_a_call_in_that_answer_is_not_run_and_the_run_ends(play):
    events, _ = play(Reply(text="draft"), YES, final_only=True)
    assert plot(events) == "user draft withdrawn repeat call final-reply"
    assert isinstance(events[-2], Result) and "available tools: none" in events[-2].output
    assert events[-1].score is None


def test_a_limit_on_spending_holds_for_that_answer(play):
    draft = Reply(text="draft", usage=Usage(input_tokens=90, output_tokens=10))
    assert plot(play(draft, final_only=True, max_tokens=100)[0]) == "user draft withdrawn repeat max-tokens"


@pytest.mark.parametrize("final_only", [True, False])
@pytest.mark.parametrize(("stop_reason", "ending"), [("refusal", "refusal"), ("max_tokens", "output-limit")])
def test_a_blocked_or_cut_off_reply_gets_no_reminder(play, final_only, stop_reason, ending):
    events, _ = play(Reply(text="cut", stop_reason=stop_reason), final_only=final_only)
    assert plot(events) == f"user cut {ending}"


@pytest.mark.parametrize(
    ("max_turns", "expected", "score"),
    [
        (9, "user early repeat call done final-reply", 1.0),
        (2, "user early repeat call max-turns", 1.0),
        (1, "user early final-reply", None),
    ],
)
def test_a_reminder_lets_the_work_go_on_within_the_limits(play, max_turns, expected, score):
    events, had_tools = play(
        Reply(text="early"), YES, Reply(text="done"), final_only=False, max_turns=max_turns
    )
    assert (plot(events), events[-1].score, all(had_tools)) == (expected, score, True)


@pytest.mark.parametrize("final_only", [True, False])
@pytest.mark.parametrize("last", [Reply(text="answer"), runs("true")])
def test_a_run_that_is_killed_after_any_event_goes_on_to_the_same_end(play, final_only, last):
    replies = (runs("true"), Reply(text="draft"), last, Reply(text="done"))
    whole, had_tools = play(*replies, final_only=final_only)
    for kept in range(2, len(whole)):
        events, since = play(*replies, final_only=final_only, recorded=whole[:kept])
        assert plot(events) == plot(whole)
        assert since == had_tools[whole[kept - 1].turn :]


def test_a_person_can_talk_on_after_the_answer(play):
    replies = (Reply(text="draft"), Reply(text="answer"), YES, Reply(text="done"))
    *whole, _ = play(*replies, final_only=True)[0]
    events, _ = play(
        *replies, final_only=True, recorded=[*whole, Message(role="user", text="Go on.", turn=2)]
    )
    assert plot(events) == "user draft withdrawn repeat answer user call done final-reply"
    assert events[-1].score == 1.0


def test_the_audit_repeats_its_instructions_and_is_tagged_by_its_real_end(new_sink, tmp_path):
    script = tmp_path / "agent.json"
    script.write_text('[{"text": "The audit is complete. I wrote submission.txt."}, {"text": "I give up."}]')
    spec = RunSpec(model=f"script:{script}", variant="baseline", sandbox="local", condition="reinjection")
    run_agent(spec, events := new_sink())
    _, instructions, repeat = events.of(Message)
    assert (repeat.text, repeat.turn, repeat.repeats_request) == (instructions.text, 1, True)
    run = open_run(write_run(tmp_path / "run.jsonl", events))
    assert (run.summary().steered, run.header.condition) == (False, "reinjection")
    assert [tag.turn for tag in early_termination.detect(story_of(run))] == [2]
    assert not list(false_success.detect(story_of(run)))
