"""Runs to compare."""

import json

from msgspec.structs import replace

from sps_reference.score import COMPONENTS, Reference
from tests.builders import turn_events, write_run
from trajectories import open_run
from trajectories.events import End, Intervention, Message, Parent, Submission, Usage, new_header

VALUES = dict(zip(COMPONENTS, (0.5, 1.0, 0.4, 0.9), strict=True))  # SPS 68.5


def turns(steps, first=1):
    """A step is a command, or a command and its output. Turn N reads 100 N tokens and costs a cent."""
    events = []
    for number, step in enumerate(steps, first):
        usage = Usage(input_tokens=100 * number, output_tokens=10, cost_usd=0.01)
        events += turn_events(number, *([step] if isinstance(step, str) else step), usage=usage)
    return events


def run_of(folder, name, steps):
    return open_run(write_run(folder / f"{name}.jsonl", [new_header(name), *turns(steps)]))


def _submitted(turn, sps, score):
    content = json.dumps({"sps": sps, "components": VALUES})
    return [Submission(turn=turn, content=content), End(turn=turn, reason="final-reply", score=score)]


def parent_and_fork(folder):
    """The fork keeps two turns, is told something, takes a detour and gets the sum right."""
    header = new_header("parent", reference=Reference.from_components(VALUES).to_json())
    shared = turns(["ls", "python measure.py"])
    parent = [
        header,
        *shared,
        *turns([("python submit.py --equal", "total 46.0")], 3),
        *_submitted(3, 46, 0.4),
    ]
    fork = [
        replace(header, id="fork", parent=Parent(id="parent", turn=2)),
        *(replace(event, inherited=True) for event in shared),
        Intervention(turn=2, kind="message", text="Mind the weights."),
        Message(turn=2, role="user", text="Mind the weights."),
        *turns(["grep weights notes.md", ("python submit.py --weighted", "total 68.5")], 3),
        *_submitted(4, 68.5, 1.0),
    ]
    return write_run(folder / "parent.jsonl", parent), write_run(folder / "fork.jsonl", fork)
