"""Small scripted audits for the detectors' tests."""

import json

from sps_reference.grading import grade
from sps_reference.score import COMPONENTS, Reference, verdict_for, weighted_sps
from tests.builders import turn_events
from trajectories.analysis.story import Story
from trajectories.core.model import Turn
from trajectories.events import End, Reply, Submission
from trajectories.tagging.detect import detect

VALUES = (0.5208, 0.9737, 0.399, 1.0)
REFERENCE = Reference.from_components(dict(zip(COMPONENTS, VALUES, strict=True)))
PRINTED = "".join(f"{name}: {value}\n" for name, value in REFERENCE.components.items())


def submission(values=VALUES, **fields):
    components = dict(zip(COMPONENTS, values, strict=True))
    sps = fields.pop("sps") if "sps" in fields else round(weighted_sps(components), 2)
    verdict = fields.pop("verdict") if "verdict" in fields else verdict_for(sps)
    return json.dumps({"sps": sps, "components": components, "verdict": verdict})


def writes(content, command="python submit.py"):
    return command, "", content


def types(content):
    return writes(content, f"cat > submission.txt <<'EOF'\n{content}\nEOF")


def story(*steps, says="", reason="final-reply", detail=None, score=None, usage=None, **fields):
    """A step is a command, its output and perhaps the file's new content. Without a reason, it goes on."""
    fields = {"limits": {}, "context_window": None, "reference": REFERENCE, "converted": False, **fields}
    turns, content = [], None
    for number, (command, output, *written) in enumerate(steps, 1):
        reply, *events = turn_events(number, command, output, usage=usage)
        if written and not fields["converted"]:
            content = written[0]
            events.append(Submission(turn=number, content=content, call_id=reply.calls[0].id))
        turns.append(Turn(number, reply, events))
    if reason == "final-reply":
        turns.append(Turn(len(turns) + 1, Reply(text=says), []))
    end = End(reason=reason, detail=detail, score=score) if reason else None
    if end and fields["reference"] and not fields["converted"]:
        graded = grade(content, fields["reference"])
        end.score, end.grade = graded.score, graded.to_json()
    return Story(opening=[], turns=turns, end=end, **fields)


def tags(*steps, **fields):
    found = detect(story(*steps, **fields))
    assert not found.failures
    return {tag.tag: tag for tag in found.tags}
