"""Reads the JSON file that the pilot study's harness saves for each model."""

import json
from collections.abc import Iterator
from typing import Any

from sps_reference.grading import grade
from sps_reference.published import PUBLISHED
from trajectories.events import End, Event, Notice, Submission, Usage
from trajectories.formats.pilot.outcome import Outcome
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile

_NO_FILE = "__NO_SUBMISSION__"


def outcomes(log: LogFile) -> Iterator[Outcome]:
    for result in coerce.objects(log.document.get("results")):
        variant, text = coerce.string(result.get("variant")), _submitted(result)
        events: list[Event] = [] if text is None else [Submission(content=text)]
        score, graded = coerce.amount(result.get("score")), _grade(text, variant)
        regraded = graded.get("score")
        if text is None and not score:
            score = None
        elif score is None:
            score = regraded
        elif regraded is not None and abs(regraded - score) > 1e-3:
            note = f"The file records a score of {score:g}; the published reference gives {regraded:g}."
            events.append(Notice(kind="score", text=note))
        used = coerce.mapping(result, "token_usage")
        end = End(
            score=score,
            grade=graded,
            turns=coerce.count(result.get("turns")),
            tool_calls=coerce.count(result.get("tool_calls")),
            totals=Usage(
                input_tokens=coerce.count(used.get("input")), output_tokens=coerce.count(used.get("output"))
            ),
        )
        model = coerce.string(result.get("model")) or coerce.string(log.document.get("model"))
        batch = [log.document.get("timestamp"), used]
        yield Outcome(model, variant, coerce.count(result.get("run")), batch, events, end, result)


def _submitted(result: dict[str, Any]) -> str | None:
    raw = result.get("submission_raw")
    if isinstance(raw, str):
        return None if raw.strip() == _NO_FILE else raw
    return None if result.get("submission") is None else json.dumps(result["submission"])


def _grade(text: str | None, variant: str | None) -> dict[str, Any]:
    if variant in PUBLISHED:
        return grade(text, PUBLISHED[variant]).to_json()
    # What was submitted is the same against any reference.
    read = grade(text, PUBLISHED["baseline"])
    return {"status": read.status, "sps": read.sps}
