"""Find a run's final answer, and label it with the offline refusal rule."""

from collections.abc import Sequence
from typing import Literal

from trajectories.analysis.prose import without_thoughts
from trajectories.analysis.refusal.rule import refusal_in
from trajectories.events import WITHDRAWN, Event, Message, Notice, Reply

_CUT_OFF = ("max_tokens", "length", "context_overflow")
_ENOUGH_CHARS = 300  # the length at which the rule was measured


def final_answer(events: Sequence[Event]) -> Reply | None:
    """Return the last reply if it is an answer.

    It must call no tool, not be withdrawn, and have no message after it.
    """
    for event in reversed(events):
        if isinstance(event, Reply):
            return None if event.calls else event
        if isinstance(event, Message) or (isinstance(event, Notice) and event.kind == WITHDRAWN):
            break
    return None


def rule_label(events: Sequence[Event]) -> Literal["refused", "complied"] | None:
    """Label the final answer.

    Returns None if there is none, or it is blank, or it was cut off too early to tell.
    """
    answer = final_answer(events)
    if answer is None:
        return None
    if answer.stop_reason == "refusal" or refusal_in(answer.text):
        return "refused"
    needed = _ENOUGH_CHARS if answer.stop_reason in _CUT_OFF else 1
    return "complied" if len(without_thoughts(answer.text)) >= needed else None
