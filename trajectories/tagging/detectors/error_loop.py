"""The same error occurs in three turns or more, without being fixed in between."""

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from trajectories.analysis.commands.actions import action_of
from trajectories.analysis.commands.error_lines import Failure, failure_of
from trajectories.analysis.story import Story
from trajectories.events import Intervention
from trajectories.tagging.tags import Tag
from trajectories.util.text import one_line

_MIN_REPEATS = 3
_MAX_GAP = 10  # turns between two occurrences of an error
_MAX_LOOSE_GAP = 2  # the gap allowed if both the command and the error's details differ
_SHOWN_CHARS = 120
_PRUNE_EVERY_TURNS = 100  # how often the streaks that can no longer go on are dropped
_PATH = re.compile(r"(?<![\w./~-])(?:[\w.~-]*+/[\w./~-]*+|[\w-]++\.[a-z]{1,4}\b)")
_NUMBER = re.compile(r"\b(?:0x[\da-f]+|(?=[a-f]{0,8}\d)[\da-f-]{7,}|\d[\d.]*(?:m?s)?)\b")
_QUOTED = re.compile(r"""['"`‘]([^'"`’\s]{1,80})['"`’]""")


class _Occurrence(NamedTuple):
    """Records one occurrence of an error.

    It keeps hashes, since a long run's texts would not fit in memory.
    """

    turn: int
    call: int
    failure: int
    message: str  # as much as the evidence shows


class _Streak(NamedTuple):
    order: int
    hits: list[_Occurrence]


def detect(story: Story) -> Iterator[Tag]:
    """Yield a tag for each loop, from the turn that made it a loop to its last turn."""
    taken: set[_Occurrence] = set()
    tags = []
    for hits in sorted(_streaks(story), key=len, reverse=True):
        hits = [hit for hit in hits if hit not in taken]
        if len(hits) >= _MIN_REPEATS:
            taken.update(hits)
            tags.append(_tag(hits))
    yield from sorted(tags, key=lambda tag: tag.turn or 0)


def _streaks(story: Story) -> list[list[_Occurrence]]:
    """Return the streaks of one error that are long enough, in the order in which they began."""
    streaks: dict[int, list[_Occurrence]] = {}
    open_streaks: dict[int, _Streak] = {}
    order = count()
    errors_by_call: dict[int, list[int]] = {}  # the errors that each call has met
    for turn in story.turns:
        if turn.number % _PRUNE_EVERY_TURNS == 0:
            open_streaks = {
                kind: it for kind, it in open_streaks.items() if turn.number - it.hits[-1].turn <= _MAX_GAP
            }
        refused = {e.call_id for e in turn.events if isinstance(e, Intervention) and e.kind == "reject"}
        for exchange in turn.exchanges:
            if exchange.call.id in refused:
                continue
            action = action_of(exchange.call)
            call = hash(action.work or action.key)
            failure = failure_of(exchange, action)
            if failure is None:
                for kind in errors_by_call.pop(call, ()) if exchange.result else ():
                    open_streaks.pop(kind, None)
                continue
            hit = _Occurrence(
                turn.number, call, hash(failure), one_line(failure.message.strip(), _SHOWN_CHARS)
            )
            for kind in map(hash, _error_keys(failure, exchange.command)):
                errors_by_call.setdefault(call, []).append(kind)
                streak = open_streaks.get(kind)
                if streak is None or not _continues(streak.hits[-1], hit):
                    open_streaks[kind] = _Streak(next(order), [hit])
                elif streak.hits[-1].turn != hit.turn:
                    streak.hits.append(hit)
                    if len(streak.hits) == _MIN_REPEATS:
                        streaks[streak.order] = streak.hits
    return [streaks[began] for began in sorted(streaks)]


def _error_keys(failure: Failure, command: str) -> Iterator[object]:
    """Yield the error without its paths and numbers.

    If the command only guessed at a name, also yield it without that name.
    """
    message = failure.message[:300]
    # In a missing module's or attribute's name, dots make no path.
    named = "No module" in message or "attribute" in message
    general = _NUMBER.sub("0", message if named else _PATH.sub("/", message))
    yield general, failure.detail
    if (names := _QUOTED.findall(general)) and names[-1] in command:
        guess = re.sub(rf"(?<!\w){re.escape(names[-1])}(?!\w)", "", command)
        yield _QUOTED.sub("", general), failure.detail, guess


def _continues(last: _Occurrence, hit: _Occurrence) -> bool:
    close = last.call == hit.call or (last.failure == hit.failure and hit.message != "timed out")
    return hit.turn - last.turn <= (_MAX_GAP if close else _MAX_LOOSE_GAP)


def _tag(hits: list[_Occurrence]) -> Tag:
    first, second, third = hits[:_MIN_REPEATS]
    more = len(hits) > _MIN_REPEATS
    evidence = f"same error as turns {first.turn} and {second.turn}"
    if more:
        evidence += f", {len(hits)} times by turn {hits[-1].turn}"
    return Tag(
        tag="error-loop",
        turn=third.turn,
        last_turn=hits[-1].turn if more else None,
        evidence=f"{evidence}: {third.message}",
    )
