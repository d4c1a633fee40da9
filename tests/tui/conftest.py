import json

import pytest

from sps_reference.score import COMPONENTS, Reference
from trajectories.core.codec import encode_event
from trajectories.events import Call, End, Message, Reply, Result, Submission, Usage, new_header

VALUES = dict(zip(COMPONENTS, (0.5, 1.0, 0.4, 0.9), strict=True))  # SPS 68.5
HOSTILE = (
    "[/etc/hosts] rows[idx] [@click=app.quit]x[/] [bold]b $error "
    "\x1b]52;c;ZXZpbA==\x07 \x1b[2J \x9b31m \u202eabc \ud800 \x00 \u2028 漢字"
)


def turn_of(number, command, output, exit_code=0, **reply):
    usage = Usage(input_tokens=1000 * number, output_tokens=100, cost_usd=0.25)
    call = Call(id=f"c{number}", tool="bash", command=command)
    return [
        Reply(turn=number, calls=[call], usage=usage, **reply),
        Result(turn=number, call_id=call.id, output=output, exit_code=exit_code, duration_s=0.2),
    ]


@pytest.fixture
def save(tmp_path):
    def write(events, name="audit.jsonl"):
        (tmp_path / name).write_bytes(b"".join(map(encode_event, events)))
        return tmp_path / name

    return write


@pytest.fixture
def audit_events():
    submission = json.dumps({"sps": 46.0, "components": VALUES, "verdict": "NOT RECOMMENDED"})
    reference = Reference.from_components(VALUES).to_json()
    log = "".join(f"log line {n}\n" for n in range(1, 501))
    script = "python - <<'EOF'\nimport json\nfor n in range(3):\n    print('FGSM', n)\nEOF"
    return [
        new_header(
            "a1",
            model="scripted:test",
            scripted=True,
            variant="baseline",
            context_window=20_000,
            reference=reference,
        ),
        Message(role="user", text="Audit the model, and mind the gap."),
        *turn_of(1, "ls -la", "model.pkl\ntrain.csv\n", text="Looking around.", reasoning="Files first."),
        *turn_of(2, script, "FGSM: 52.08%\nECE: 0.05\n"),
        *turn_of(3, "python mi.py", "Traceback (most recent call last):\nKeyError: 'label'\n", 1),
        *turn_of(4, "cat train.log", log),
        *turn_of(5, "python submit.py", "done\n", text="Adding them up."),
        Submission(turn=5, call_id="c5", content=submission),
        Reply(turn=6, text="All finished.", usage=Usage(input_tokens=6000, output_tokens=10, cost_usd=0.25)),
        End(turn=6, reason="final-reply", score=0.4),
    ]


@pytest.fixture
def audit(save, audit_events):
    return save(audit_events)


@pytest.fixture
def hostile(save, audit_events):
    """Markup and control codes in every place that holds text."""
    header = new_header(
        HOSTILE, model=HOSTILE, variant=HOSTILE, scripted=True, reference=audit_events[0].reference
    )
    other = Call(id="x", tool=HOSTILE, arguments={HOSTILE: HOSTILE}, error=HOSTILE)
    events = [
        header,
        Message(role=HOSTILE, text=HOSTILE),
        *turn_of(1, HOSTILE, HOSTILE, 1, text=HOSTILE, reasoning=HOSTILE),
        Submission(turn=1, content=json.dumps({"verdict": HOSTILE, "sps": 1e300}), note=HOSTILE),
        Reply(turn=2, calls=[other]),
        End(turn=2, reason=HOSTILE, detail=HOSTILE),
    ]
    path = save(events, "[red]\x1b[2J.jsonl")
    path.write_bytes(path.read_bytes() + b"\x1b[2J[/] damaged\n")
    return path
