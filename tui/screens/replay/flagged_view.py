"""A run's tags on its screen: finding them in the background, and moving among them."""

import asyncio
from typing import TYPE_CHECKING, ClassVar

from textual.binding import BindingType

from trajectories import Run
from trajectories.tagging.tags import Detection, Tag
from trajectories.util.text import one_line
from tui.screens.base import key
from tui.screens.replay.flags_pane import tag_role
from tui.screens.replay.searching_view import SearchingView
from tui.widgets.rows import Row, Span

if TYPE_CHECKING:
    from trajectories.catalog.entries import Entry

_AWAITED_TURNS = 2000  # for the flags of a longer run, no key waits


class FlaggedView(SearchingView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right_square_bracket", "flag(1)", "Next flag"),
        key("left_square_bracket", "flag(-1)", "Previous flag"),
    ]

    def __init__(self, run: Run, turn: int = 1, search: str = "") -> None:
        self.opens_on_flag = False
        self.tags: list[Tag] = []
        self.entry: Entry | None = None  # until the detectors have run once
        self._flag: Tag | None = None
        self._detection = Detection()
        self._detecting = asyncio.Lock()
        self._detection_is_stale = True
        super().__init__(run, turn, search)

    async def after_catching_up(self) -> None:
        moved_at = self.moved_at
        await self._detect()
        if self.opens_on_flag and self.tags and moved_at == self.moved_at:
            self.go_to_flag(next((tag for tag in self.tags if tag.decision is None), self.tags[0]))

    def show_growth(self) -> None:
        super().show_growth()
        if self.run.caught_up and self.entry is not None and not self._detection_is_stale:
            self._detection_is_stale = True
            self.run_worker(self._detect())

    async def detect(self) -> bool:
        """Brings the tags up to date, for a key. False if the run is too long for the key to wait."""
        if len(self.run.outlines) <= _AWAITED_TURNS:
            await self._detect()
            return True
        return not self._detection_is_stale and not self._detecting.locked()

    async def _detect(self) -> None:
        """Returns once the tags are those of the run as it now is."""
        from tui.screens.replay.detecting import detect_in_thread

        async with self._detecting:
            if not self._detection_is_stale:
                return
            self._detection_is_stale = False
            if self.entry is None and len(self.run.outlines) > _AWAITED_TURNS:
                self.show_tags()  # people's need not wait for the detectors'
            self._detection = await detect_in_thread(self.run, lambda: self.moved_at)
            self.show_tags()

    def show_tags(self) -> None:
        from trajectories.catalog.entries import entry_of

        self.entry = entry_of(self.run)
        self.entry.detection = self._detection
        self.session.store.refresh()
        self.session.label(self.entry)
        self.tags = self.entry.findings
        self._flag = next((tag for tag in self.tags if self._flag and tag.id == self._flag.id), None)
        standing = [tag for tag in self.tags if tag.decision != "rejected"]
        self.turn_list.flags = {self._turn_of(tag): Span("⚑", tag_role(tag)) for tag in standing}
        self.turn_list.refresh()
        self._show_flags()
        self.redraw_bars()

    def _turn_of(self, tag: Tag) -> int:
        """A tag on the whole run shows at its end."""
        return min(tag.turn or len(self.run.outlines), len(self.run.outlines))

    @property
    def flags_here(self) -> list[Tag]:
        return [tag for tag in self.tags if tag.covers(self.number) or self._turn_of(tag) == self.number]

    @property
    def flag(self) -> Tag | None:
        """The one that keys act on."""
        here = self.flags_here
        return next((tag for tag in here if tag is self._flag), here[0] if here else None)

    def show_turn(self, *, keep_place: bool = False) -> None:
        super().show_turn(keep_place=keep_place)
        self._show_flags()

    def _show_flags(self) -> None:
        flag = self.flag
        keys = "y accept · x reject" if flag and flag.source != "manual" else "M edit · del remove"
        self.flags_pane.show(self.flags_here, flag, keys)

    def go_to_flag(self, tag: Tag) -> None:
        self._flag = tag
        self.action_go(self._turn_of(tag))
        self.action_pane(0)
        self._show_flags()

    def action_select_flag(self, index: int) -> None:
        self._flag = self.flags_here[index]
        self._show_flags()

    async def action_flag(self, direction: int) -> None:
        known = self.run.caught_up and await self.detect()
        if not self.tags and not known:
            self.say("The detectors are still reading this run")
        elif not self.tags:
            self.say("No flags" + (" of yours; B ends blind mode" if self.session.blind else " in this run"))
        elif (flag := self.flag) is not None and self._turn_of(flag) == self.number:
            self.go_to_flag(self.tags[(self.tags.index(flag) + direction) % len(self.tags)])
        else:
            order = self.tags[::direction]
            ahead = (tag for tag in order if (self._turn_of(tag) - self.number) * direction > 0)
            self.go_to_flag(next(ahead, order[0]))

    def problems(self) -> list[str]:
        if self.entry is None:
            return super().problems()
        from tui.screens.attaching import warnings_of

        detection = Detection() if self.session.blind else self._detection
        warning = [detection.warning] if detection.warning and self.is_going else []
        of_labels = [*warnings_of(self.entry), *map(str, self.session.store.problems)]
        return [*warning, *super().problems(), *detection.failures, *of_labels]

    def marks(self) -> Row:
        blind = [Span("blind", "accent")] if self.blind else []
        if self.entry is None:
            return blind
        names = self.entry.tags
        more = f" +{len(names) - 1}" if len(names) > 1 else ""
        return [
            *([Span(one_line(names[0], 24) + more, "warn", "screen.flag(1)")] if names else []),
            *([Span("reviewed", "good")] if self.session.rater in self.entry.reviewers else []),
            *blind,
        ]
