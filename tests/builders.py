"""Small native runs for tests."""

from trajectories.core.codec import encode_event
from trajectories.events import Call, End, Message, Reply, Result, Usage, new_header


def turn_events(number, command="ls", output="", *, text="", exit_code=0, usage=None):
    """A reply with one call, and its result."""
    call = Call(id=f"call-{number}", tool="bash", command=command)
    return [
        Reply(turn=number, text=text, calls=[call], usage=usage),
        Result(turn=number, call_id=call.id, output=output, exit_code=exit_code),
    ]


def run_events(outputs=("one\n", "two\n", "three\n"), *, run_id="test-run", score=0.5, **header):
    """A turn for each output. Turn N runs `step N`, reads 100 N tokens, writes 10 and costs a cent.

    The header is line 1, the prompt line 2, and turn N's reply line 2 N + 1.
    """
    events = [new_header(run_id, **{"model": "test-model", **header}), Message(role="user", text="Count.")]
    for number, output in enumerate(outputs, 1):
        usage = Usage(input_tokens=100 * number, output_tokens=10, cost_usd=0.01)
        events += turn_events(number, f"step {number}", output, text=f"Thought {number}.", usage=usage)
    return [*events, End(turn=len(outputs), reason="final-reply", score=score)]


def encoded(events):
    return b"".join(map(encode_event, events))


def write_run(path, events=None):
    path.write_bytes(encoded(run_events() if events is None else events))
    return path
