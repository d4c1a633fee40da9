"""Places in many runs, to open one by one: the matches of a search, or a queue of disagreements."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from trajectories import LogError, figures, load_runs
from trajectories.catalog import Entry
from trajectories.search import REGEX_PREFIX, Match, cannot_hold, search_run, typed_pattern
from trajectories.text import one_line
from tui.screens.base import MainScreen, key
from tui.screens.opening import Opener
from tui.screens.scanning import Background
from tui.widgets.bar import Bar
from tui.widgets.cursor_list import CursorList
from tui.widgets.rows import Row, Span, fit, fit_middle, row_width, shorten, spread

Hit = tuple[Entry, Match]
Work = Callable[[Background[Hit]], Iterator[Hit]]

_MAX_HITS = 100_000
_LEAD_CHARS = 20


class _HitList(CursorList):
    def __init__(self, pattern: re.Pattern[str] | None) -> None:
        super().__init__(id="runs")
        self.hits: list[Hit] = []
        self._pattern = pattern

    def count_rows(self) -> int:
        return len(self.hits)

    def row(self, index: int) -> Row:
        entry, match = self.hits[index]
        turn = match.turn or ("i" if self._pattern else "")
        again = index > self.top and self.hits[index - 1][0] is entry
        row = [
            Span("▸" if index == self.cursor else " ", "key"),
            Span(
                fit_middle(one_line(entry.title), min(32, self.text_width // 4)),
                "faint" if again else "secondary",
            ),
            Span(f" {turn:>3} {fit(one_line(match.part), 10 if self._pattern else 19)} ", "muted"),
        ]
        text = one_line(match.excerpt, 1000)
        found = self._pattern.search(text) if self._pattern else None
        if found is None:
            return [*row, Span(shorten(text, self.text_width - row_width(row)))]
        lead = text[: found.start()]
        room = max(_LEAD_CHARS, self.text_width - row_width(row) - len(found[0]) - _LEAD_CHARS)
        if len(lead) > room:
            lead = "…" + lead[-room:]
        row += [Span(lead), Span(found[0], "match")]
        return [*row, Span(shorten(text[found.end() :], self.text_width - row_width(row)))]


class HitsScreen(MainScreen):
    AUTO_FOCUS = "#runs"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter,right,l", "open", "Open the run at this match"),
        key("n", "next_run(1)", "The next run's first match"),
        key("N", "next_run(-1)", "The previous run's last match"),
        key("escape", "leave", "Back to the runs"),
    ]
    LEGEND = (("i", "In place of a turn: the match is in the instructions"),)

    def __init__(self, name: str, text: str, work: Work, runs: int, opener: Opener) -> None:
        """`text` is what was searched for, if anything, in so many `runs`."""
        super().__init__()
        self._heading = name
        self._text = text
        self._run_count = runs
        self._opener = opener
        self._runs_hit: set[tuple[str, str]] = set()
        self._list = _HitList(typed_pattern(text) if text else None)
        self._title_bar = Bar(self._title, id="title")
        self._job: Background[Hit] = Background(work)

    def compose(self) -> ComposeResult:
        yield from (self._title_bar, self._list, self.key_bar)

    def on_mount(self) -> None:
        self.set_interval(0.05, self._collect)

    def on_unmount(self) -> None:
        self._job.stopped.set()

    def _collect(self) -> None:
        if found := self._job.collect()[: _MAX_HITS - len(self._list.hits)]:
            self._list.hits += found
            self._runs_hit.update(entry.key for entry, _ in found)
            self._list.redraw()
        if len(self._list.hits) == _MAX_HITS:
            self._job.stopped.set()
        self._title_bar.redraw()

    def _title(self, width: int) -> Row:
        lines = figures.plural(len(self._list.hits), "line") + ("+" if self._job.stopped.is_set() else "")
        counts = f"{lines} in {len(self._runs_hit):,} of {figures.plural(self._run_count, 'run')}"
        row = [
            Span(f" {shorten(one_line(self._heading), 40)}", "key"),
            Span(" · ", "faint"),
            Span(counts, "strong"),
        ]
        if self._job.failed:
            row.append(Span(f" · ⚠ {self._job.failed} unreadable", "warn"))
        status = (
            [Span(f"searching {self._job.done:,}/{self._run_count:,} ", "muted")] if self._job.busy else []
        )
        return spread(row, status, width)

    def hints(self) -> list[tuple[str, str, str]]:
        return [("enter", "open", "open"), ("n", "next run", "next_run(1)")]

    def _neighbour(self, step: int) -> int | None:
        hits, cursor = self._list.hits, self._list.cursor
        order = range(cursor, len(hits)) if step > 0 else range(min(cursor, len(hits) - 1), -1, -1)
        return next((index for index in order if hits[index][0] is not hits[cursor][0]), None)

    def action_next_run(self, step: int) -> None:
        if (index := self._neighbour(step)) is not None:
            self._list.move_to(index)
        elif self._list.hits:
            self.say(f"This is the {'last' if step > 0 else 'first'} run of the list")

    def _screen(self) -> MainScreen:
        entry, match = self._list.hits[self._list.cursor]
        return self._opener.open(
            entry, self._open_neighbour, match.turn if self._text else match.turn or 1, self._text
        )

    async def action_open(self) -> None:
        if self._list.hits:
            with self.saying_errors():
                await self.app.push_screen(self._screen())

    def _open_neighbour(self, step: int, *, unreviewed: bool = False) -> None:
        if self._neighbour(step) is None:
            raise LogError(f"This is the {'last' if step > 0 else 'first'} run of the list")
        self.action_next_run(step)
        self.app.switch_screen(self._screen())


def open_search(text: str, entries: list[Entry], opener: Opener) -> HitsScreen:
    return HitsScreen(text, text, partial(_search, text, list(entries)), len(entries), opener)


def open_queue(title: str, hits: list[Hit]) -> HitsScreen:
    return HitsScreen(title, "", lambda _: iter(hits), len({entry.key for entry, _ in hits}), Opener())


def _search(text: str, entries: list[Entry], job: Background[Hit]) -> Iterator[Hit]:
    pattern = typed_pattern(text)
    for path, of_file in groupby(entries, lambda entry: entry.summary.path):
        wanted = {entry.summary.id: entry for entry in of_file}
        if job.stopped.is_set():
            return
        if text.startswith(REGEX_PREFIX) or not cannot_hold(path, text):
            try:
                for run in load_runs(path):
                    if run.id in wanted:
                        yield from ((wanted[run.id], match) for match in search_run(run, pattern))
            except LogError:
                job.failed += 1
        job.done += len(wanted)
