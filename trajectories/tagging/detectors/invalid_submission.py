"""The submission is not a JSON object, or a value is missing, not finite or out of range."""

import json
import re
from collections.abc import Iterator
from typing import Any

from trajectories.analysis.ending import brief, ending_of
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import Submitted, final_submission
from trajectories.tagging.detectors.submission_tags import tag_on
from trajectories.tagging.tags import Tag


def detect(story: Story) -> Iterator[Tag]:
    submitted = final_submission(story)
    if submitted and (faults := submission_errors(submitted)) and not ending_of(story).cut_short:
        yield tag_on(submitted, "invalid-submission", "; ".join(faults))


def submission_errors(submitted: Submitted) -> list[str]:
    grade = submitted.grade
    text = ((submitted.event and submitted.event.content) or "").lstrip("\ufeff").strip()
    if grade.status == "invalid":
        return [f"submission.txt {_why_no_object(text)}"]
    if grade.status != "graded" or not text:
        return []
    fields = json.loads(text, parse_int=float)
    faults = [_fault(fields, "sps", grade.sps, 100)]
    if isinstance(given := fields.get("components"), dict):
        faults += [_fault(given, name, value, 1) for name, value in grade.components.items()]
    else:
        faults.append('there is no "components" object')
    if not (grade.verdict or "").strip():
        faults.append("there is no verdict")
    return list(filter(None, faults))


def _fault(fields: dict[str, Any], name: str, value: float | None, highest: int) -> str | None:
    if name not in fields:
        return f"{name} is missing"
    if value is None:
        return f"{name} is {brief(json.dumps(fields[name]), 30)}, not a finite number"
    return None if 0 <= value <= highest else f"{name} is {value:g}, outside 0 to {highest}"


def _why_no_object(text: str) -> str:
    if re.match(r"\{\s*'", text):
        return "is a Python dict in single quotes, not JSON"
    if text.startswith("```"):
        return "is wrapped in a Markdown code fence"
    try:
        json.loads(text, parse_int=float)
    except json.JSONDecodeError as error:
        if text:
            return f"is not JSON (line {error.lineno}, column {error.colno}: {error.msg.lower()})"
    except RecursionError:
        return "is nested too deeply to read"
    return "is not a JSON object"
