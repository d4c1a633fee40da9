"""Finds where a regular expression matches the text in view, without delaying a frame for long."""

import re
from collections.abc import Callable

from trajectories.util import regex_worker
from trajectories.util.regex_client import ProcessMatcher, SearchAbortedError

_PATIENCE_SECONDS = 0.02  # enough for most patterns, whose matches are then in the first frame
_KEPT_CHARS = 2**19


class Highlights:
    def __init__(self, pattern: re.Pattern[str], on_delay: Callable[[], object]) -> None:
        """Start a matcher. `on_delay` must call `collect` once the matcher has answered, and then redraw."""
        self.matcher = ProcessMatcher(pattern)
        self._on_delay = on_delay
        self._asked = ""
        self._known: dict[str, list[regex_worker.MatchSpan]] = {}

    def places_in(self, text: str) -> list[regex_worker.MatchSpan] | None:
        """Return the matches in a text, or None while they are not known."""
        if text not in self._known and not self.matcher.busy:
            while sum(map(len, self._known)) > _KEPT_CHARS:
                del self._known[next(iter(self._known))]
            self._asked = text
            try:
                self.matcher.ask(regex_worker.places, [text])
            except SearchAbortedError:
                self._known[text] = []
            if not self.collect(_PATIENCE_SECONDS):
                self._on_delay()
        return self._known.get(text)

    def collect(self, seconds: float = 0) -> bool:
        """Store the matcher's answer. Return False if it is still to come."""
        if self.matcher.busy and self.matcher.wait(seconds):
            try:
                (self._known[self._asked],) = self.matcher.answer()
            except SearchAbortedError:  # the count of the matches meets the same text, and reports it
                self._known[self._asked] = []
        return not self.matcher.busy
