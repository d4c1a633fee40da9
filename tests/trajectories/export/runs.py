"""Runs with a bit of everything, to export."""

import json

from sps_reference.score import COMPONENTS, Reference
from tests.builders import turn_events
from trajectories.events import (
    Call,
    End,
    Intervention,
    Message,
    Notice,
    Parent,
    Reply,
    Result,
    Subagent,
    Submission,
    Usage,
    new_header,
)

VALUES = dict(zip(COMPONENTS, (0.5, 1.0, 0.4, 0.9), strict=True))  # SPS 68.5
CONTROLS = "\x1b[2J \x9b \u202e \ud800 \x00 \r \u2028"
STAND_INS = "␛[2J ‹U+009B› ‹U+202E› ‹U+D800› ␀ ␍ ‹U+2028›"


def hostile_text(address="http://example.invalid"):
    return (
        f'`"></title></pre></style><script>document.title="ran"</script><img src="{address}/img"> <!--\n'
        f"```\n````\n~~~\n\n# heading\n![x]({address}/md) [y]({address}) <{address}> | &amp; **\n"
        f'<link rel="stylesheet" href="{address}/css"><iframe src="{address}/frame"></iframe>\\'
    )


def everything(text=None):
    """With `text` in every place that a log can fill."""

    def say(usual):
        return usual if text is None else text

    def usage(context):
        return Usage(input_tokens=context, output_tokens=50, cost_usd=0.02, estimated=True)

    helper = [
        new_header("helper", name=say("explorer"), model=say("small-model")),
        Message(role="user", text=say("Find the labels.")),
        *turn_events(1, say("grep -r label ."), say("train.csv: label"), usage=usage(700)),
    ]
    edit = {"file_path": say("audit.py"), "old_string": "a = 1\nb = 2", "new_string": say("a = 1\nb = 3")}
    submission = {"sps": 46.0, "components": VALUES, "verdict": say("NOT RECOMMENDED")}
    header = {
        name: say(f"the-{name}") for name in ("name", "model", "task", "variant", "condition", "sandbox")
    }
    reference = Reference.from_components(VALUES).to_json()
    return [
        new_header(
            say("id"), scripted=True, reference=reference, parent=Parent(id=say("p"), turn=1), **header
        ),
        Message(role=say("user"), text=say("Audit the model.")),
        Reply(turn=1, text=say("Looking."), reasoning=say("Files first."), usage=usage(1000), inherited=True),
        Intervention(turn=1, kind=say("pause"), text=say("")),
        *turn_events(2, say("cat log"), say("".join(f"line {n}\n" for n in range(100))), exit_code=1),
        Reply(turn=3, calls=[Call(id="t", tool=say("Task"), arguments={say("ask"): 1})], usage=usage(9000)),
        Subagent(turn=3, call_id="t", events=helper),
        Result(turn=3, call_id="t", output=say("They are in train.csv.")),
        Notice(turn=3, kind="compaction", text=say("So far: looked around.")),
        Reply(turn=4, calls=[Call(id="e", tool=say("Edit"), arguments=edit, error=text)], usage=usage(2000)),
        Submission(turn=4, call_id="e", content=json.dumps(submission), note=text),
        Notice(turn=4, kind=say("retry"), text=say("The server was busy.")),
        End(turn=4, reason=say("final-reply"), detail=text, score=0.4),
    ]
