"""The keys that search one run."""

import asyncio
from typing import TYPE_CHECKING, ClassVar

from textual.binding import BindingType

from trajectories import Run
from trajectories.util.text import one_line
from tui.screens.base import key
from tui.screens.replay.run_view import SLICE_SECONDS, RunView
from tui.widgets.rows import Row, Span, shorten

if TYPE_CHECKING:
    from trajectories.util.regex_client import Matcher
    from tui.screens.replay.highlights import Highlights
    from tui.screens.replay.search_index import RunSearch


async def _answered(matcher: "Matcher") -> None:
    pause = 0.001
    while not matcher.wait():
        await asyncio.sleep(pause)
        pause = min(2 * pause, 0.05)


class SearchingView(RunView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "search", "Search the whole run"),
        key("n", "match(1)", "Next match"),
        key("N", "match(-1)", "Previous match"),
    ]

    def __init__(self, run: Run, turn: int = 1, search: str = "") -> None:
        self.search: RunSearch | None = None
        self._highlights: Highlights | None = None
        self._match: int | None = None
        self._opening_search = search
        super().__init__(run, turn)

    def on_mount(self) -> None:
        self.start_search(self._opening_search or None)

    def on_unmount(self) -> None:
        self._drop_search()

    @property
    def is_searching(self) -> bool:
        highlighting = self._highlights is not None and self._highlights.matcher.busy
        return self.search is not None and (highlighting or not self.search.finished)

    def status(self) -> Row:
        if self.search is None:
            return super().status()
        more = "+" if self.search.next_page <= len(self.run.outlines) else ""
        place = "" if self._match is None else f"{self._match + 1}/"
        text = shorten(one_line(self.search.text), 12)
        doing = "searching… " * self.is_searching
        return [*super().status(), Span(f"{doing}/{text} {place}{self.search.total}{more} ", "warn")]

    async def action_search(self) -> None:
        await self.ask("/", self.start_search, "search the whole run; re: opens a regular expression")

    def action_copy_or_quit(self) -> None:
        if self.is_searching:
            self.start_search("")
        else:
            super().action_copy_or_quit()

    def start_search(self, text: str | None) -> None:
        """Replaces the search. An empty text ends it, and None leaves it alone."""
        if text is None:
            return
        if self.search and self.is_searching and not text:
            self.say(f"Search cancelled: {self.search.text}")
        self._drop_search()
        if text:
            with self.saying_errors():
                self._begin_search(text)
        self.redraw_bars()

    def _begin_search(self, text: str) -> None:
        from trajectories.analysis.search import REGEX_PREFIX
        from tui.screens.replay.highlights import Highlights
        from tui.screens.replay.search_index import RunSearch

        self.search = search = RunSearch(text, self.blocks_of)
        self.say()  # what was said of the last search would be taken for this one's result
        if text.startswith(REGEX_PREFIX):
            self._highlights = Highlights(search.matcher.pattern, self._highlight_later)
            self.transcript.places_in = self._highlights.places_in
        else:
            self.transcript.plain_pattern = search.matcher.pattern
        if not self._scan_slice(search, 0.1):
            self.run_worker(self._scan(search), group="search")

    def _drop_search(self) -> None:
        self.workers.cancel_group(self, "search")
        if self.search:
            self.search.matcher.close()
        if self._highlights:
            self._highlights.matcher.close()
        self.search = self._highlights = self._match = None
        self.transcript.forget_search()

    async def _scan(self, search: "RunSearch") -> None:
        while not self._scan_slice(search, SLICE_SECONDS):
            self.redraw_bars()
            await _answered(search.matcher)
            await self.breathe()
        self.redraw_bars()

    def _scan_slice(self, search: "RunSearch", seconds: float) -> bool:
        """True when the search is over. Goes to the first match as soon as it is known."""
        from trajectories.util.regex_client import GivenUpError

        try:
            search.scan(self.run.whole_turns, seconds)
        except GivenUpError as error:
            self._drop_search()
            self.say(f"Search given up: {error}")
            return True
        search.finished = done = self.run.caught_up and search.next_page > self.run.whole_turns
        if done:
            search.matcher.close()
        if done and not search.total:
            self.say(f"Not found: {search.text}")
        elif self._match is None and (done or search.first_from(self.page) < search.total):
            self._show_match(search, search.first_from(self.page))
        return done

    def _highlight_later(self) -> None:
        self.run_worker(self._highlight_when_known(), group="search")

    async def _highlight_when_known(self) -> None:
        if highlights := self._highlights:
            self.redraw_bars()
            await _answered(highlights.matcher)
            highlights.collect()
            self.transcript.redraw()
            self.redraw_bars()

    def show_page(self, *, keep_place: bool = False) -> None:
        # A text on which the pattern is stuck must not keep other pages from their highlights.
        if self._highlights and not keep_place and not self._highlights.collect():
            self._highlights.matcher.close()
        super().show_page(keep_place=keep_place)

    def action_match(self, direction: int) -> None:
        search = self.search
        if search is None:
            self.say("Press / to search")
        elif not search.total:
            self.say(f"Not found: {search.text}" if search.finished else "Still searching; Escape cancels")
        elif self._match is not None and search.locate(self._match)[0] == self.page:
            self._show_match(search, self._match + direction)
        else:
            ahead = direction > 0
            self._show_match(search, search.first_from(self.page + (not ahead)) - (not ahead))

    def _show_match(self, search: "RunSearch", index: int) -> None:
        self._match = index % search.total
        page, spot = search.locate(self._match)
        if page:
            self.action_go(page)
        elif self.page:
            self.showing_instructions = True
            self.show_page()
        self.action_pane(0)
        self.transcript.show_match(spot)
