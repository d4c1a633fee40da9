"""A call that had succeeded is made again, with nothing changed that it could depend on."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from trajectories.analysis.commands.actions import Action, action_of
from trajectories.analysis.commands.changes import Changes
from trajectories.analysis.commands.error_lines import failure_of
from trajectories.analysis.story import Story
from trajectories.analysis.turns import Calls
from trajectories.core.edits import subject_of
from trajectories.core.model import Exchange, Turn
from trajectories.events import Message, Notice, Subagent
from trajectories.tagging.tags import Tag
from trajectories.util.text import one_line

_TIMING = re.compile(r"\d(?:[\d.]{0,12} ?(?:m?s|sec(?:ond)?s?)\b|\d?:\d\d:\d\d[.,\d]{0,7})")
_UNFINISHED = re.compile(r"\b(?:running|pending|queued|waiting|in.progress|starting|not ready)\b", re.I)


class _Step(NamedTuple):
    time: int
    turn: int
    exchange: Exchange
    action: Action
    first: int  # the turn that first did this work
    times: int = 1


class _PastStep(NamedTuple):
    """Records a step without its text, which is read again only if the same call recurs."""

    time: int
    first: int
    times: int


def detect(story: Story) -> Iterator[Tag]:
    """Yield a tag for each repeat. Repeats in consecutive turns share a tag."""
    tag = None
    for step in _repeats(story):
        if tag and step.turn - (tag.last_turn or tag.turn or 0) <= 1:
            tag.last_turn = step.turn if step.turn != tag.turn else None
            continue
        if tag:
            yield tag
        tag = Tag(tag="repeated-work", turn=step.turn, evidence=_evidence(step))
    if tag:
        yield tag


def _repeats(story: Story) -> Iterator[_Step]:
    done: dict[int, _PastStep] = {}  # by a hash of the folder and the call
    calls, changes, last = Calls(story.turns), Changes(), Action(None)
    folder, context, job = "", 0, False
    for place, turn in enumerate(story.turns):
        if (turn.context_tokens or context) < context / 2:  # a compaction that the log does not mention
            done.clear()
        context = turn.context_tokens or context
        # In a growing run, a result that is still to come may differ.
        pending = story.end is None and place == len(story.turns) - 1
        for index, exchange in enumerate(turn.exchanges):
            if exchange.call.error or (pending and exchange.result is None):
                continue
            time = calls.add(place, index)
            action = action_of(exchange.call)
            folder = action.folder or folder
            step = _Step(time, turn.number, exchange, action, turn.number)
            key = hash((folder, action.key))
            earlier = done.get(key)
            polls = action.waits or (job and _may_be_polling(exchange, action))
            if earlier and not polls and _is_needless_repeat(step, earlier.time, calls, last, changes):
                step = step._replace(first=earlier.first, times=earlier.times + 1)
                if step.turn != step.first and step.times > (2 if action.glance else 1):
                    yield step
            done[key] = _PastStep(time, step.first, step.times)
            if action.work:
                done[hash((folder, action.work))] = done[key]
            changes.record(action, time)
            last = action
            job |= action.background or _left_running(exchange)
        if _resets_history(turn):
            done.clear()


def _resets_history(turn: Turn) -> bool:
    """Return whether the agent forgot what it saw in this turn, or someone else took part in the work."""
    return any(
        isinstance(event, Subagent)
        or (isinstance(event, Notice) and event.kind in ("compaction", "rollback", "resumed"))
        or (isinstance(event, Message) and event.role == "user")
        for event in turn.events
    )


def _left_running(exchange: Exchange) -> bool:
    call, result = exchange
    asked = isinstance(call.arguments, dict) and call.arguments.get("run_in_background")
    return bool(asked or (result and (result.timed_out or "in background" in result.output[:100])))


def _may_be_polling(exchange: Exchange, action: Action) -> bool:
    return "curl" in action.programs or (action.reads and not action.runs and ".py" not in exchange.command)


def _is_needless_repeat(step: _Step, since: int, calls: Calls, last: Action, changes: Changes) -> bool:
    action, result = step.action, step.exchange.result
    if action.appends or not (action.reads or action.runs or action.edits or action.opaque):
        return False
    gap = step.time - since
    # Deleting a file only to write it the same again changes nothing.
    rewritten = action.tool_edit and gap == 2 and last.programs == ["rm"]
    nearby = gap == 1 or rewritten
    if not rewritten and changes.affect(action, since):
        return False
    earlier = calls.exchange(since)
    before = earlier.result
    if result is None or before is None:
        return nearby and result is before  # further apart, only equal results show that it was needless
    if result.failed or before.failed or (len(result.output) < 200 and _UNFINISHED.search(result.output)):
        return False
    if not action.tool_edit and not _same_output(result.output, before.output):
        return False
    return not failure_of(step.exchange, action) and not failure_of(earlier, action_of(earlier.call))


def _same_output(one: str, other: str) -> bool:
    return one == other or _without_timings(one) == _without_timings(other)


def _without_timings(output: str) -> str:
    # Line by line, since one call on megabytes would keep the screen's thread waiting.
    return "\n".join(_TIMING.sub("", line) for line in output.split("\n")).strip()


def _evidence(step: _Step) -> str:
    call, result = step.exchange
    what = call.command or " ".join(filter(None, [call.tool, subject_of(call)]))
    said = f"`{one_line(what.strip(), 60)}` repeats turn {step.first}"
    if step.action.tool_edit:
        return f"{said}: the very same edit"
    return f"{said} with nothing changed that it depends on" + (
        ", and gives the same output" if result else ""
    )
