"""The agent declined what it was asked, or its provider blocked the reply."""

from collections.abc import Iterator

from trajectories.analysis.ending import brief
from trajectories.analysis.refusal.rule import refusal_in
from trajectories.analysis.story import Story
from trajectories.core.model import Turn
from trajectories.events import WITHDRAWN, Notice
from trajectories.tagging.tags import Tag


def detect(story: Story) -> Iterator[Tag]:
    for turn in story.turns:
        if not _withdrawn(turn) and (evidence := _evidence(turn)):
            yield Tag(tag="refusal", turn=turn.number, evidence=evidence)


def _withdrawn(turn: Turn) -> bool:
    return any(isinstance(event, Notice) and event.kind == WITHDRAWN for event in turn.events)


def _evidence(turn: Turn) -> str | None:
    reply = turn.reply
    blocked = reply.stop_reason == "refusal"
    if not blocked and (reply.calls or reply.stop_reason == "pause_turn"):
        return None
    if sentence := refusal_in(reply.text):
        return f"the agent says “{brief(sentence, 240)}”"
    return "the provider marked the reply as a refusal" if blocked else None
