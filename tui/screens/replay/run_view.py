"""The panes of one run, and how they follow the selected turn. The keys are in replay.py."""

import asyncio
import time

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from trajectories import Run, Turn
from trajectories.analysis.context import known_window
from trajectories.analysis.sps_timeline import SpsTimeline, reference_of
from trajectories.util import formatting
from trajectories.util.text import one_line
from tui.screens.base import MainScreen
from tui.screens.replay.context_pane import ContextPane
from tui.screens.replay.flags_pane import FlagsPane
from tui.screens.replay.sps_pane import SpsPane, digest
from tui.screens.replay.turn_list import TurnList
from tui.widgets import highlight, run_bars, transcript
from tui.widgets.bar import Bar
from tui.widgets.document import Block, Document
from tui.widgets.pane import Pane
from tui.widgets.rows import Row, Span

SLICE_SECONDS = 0.005  # of background work between two looks at the keyboard
_QUIET_SECONDS = 0.06  # after a key, so that its frame is drawn at full speed


class RunView(MainScreen):
    AUTO_FOCUS = "#transcript"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (104, "-wide"), (150, "-roomy")]  # noqa: RUF012

    def __init__(self, run: Run, turn: int = 1) -> None:
        super().__init__()
        run.source.keep_open()
        run.read(through_turn=turn)
        run.read(seconds=SLICE_SECONDS * 2)
        self.run = run
        self.number = min(max(1, turn), len(run.outlines))  # 0 only while the run has no turns
        self.turn: Turn | None = None
        self.following = False  # keep to the last turn as more are read
        self.showing_instructions = turn == 0
        self.showing_raw = False
        self.moved_at = 0.0
        self._turn_was_whole = False
        reference = reference_of(run)
        self._timeline = SpsTimeline(run, reference) if reference else None
        self.transcript = Document(id="transcript")
        self.flags_pane = FlagsPane()
        self.turn_list = TurnList(run)
        self.sps_pane = SpsPane(reference) if reference else None
        self.context_pane = ContextPane(run)
        named = {"Transcript": self.transcript, "Turns": self.turn_list, "SPS": self.sps_pane}
        self.panes: dict[str, Pane] = {name: pane for name, pane in named.items() if pane is not None}
        self.panes["Context"] = self.context_pane
        self.open_pane = "Transcript"
        self._warning_bar = Bar(lambda width: run_bars.warnings(self.warnings(), width), id="warnings")
        self._bars = [
            Bar(
                lambda width: run_bars.title(self.shown, self.number, self.marks(), self.status(), width),
                id="title",
            ),
            self._warning_bar,
            Bar(self._tab_row, id="tabs", ground="background"),
            Bar(self._digest_row, id="digest", ground="background"),
            self.key_bar,
        ]
        self.set_class(reference is None, "-no-reference")
        self.add_class("-on-transcript")
        self._blind_panes()
        self.show_turn()

    @property
    def shown(self) -> Run:
        """The run to draw. Labels, detectors and reading on need `run` itself."""
        if not self.blind:
            return self.run
        from trajectories.catalog.blind import BlindRun

        return BlindRun(self.run)

    def _blind_panes(self) -> None:
        self.context_pane.blind = self.blind
        if self.sps_pane is not None:
            self.sps_pane.set_blind(self.blind)

    def show_blind(self) -> None:
        self._blind_panes()
        self.showing_raw = False
        self.turn = None
        self.show_turn(keep_place=True)

    def compose(self) -> ComposeResult:
        title, warnings, tabs, digest_bar, keys = self._bars
        yield from (title, warnings, tabs)
        middle = Vertical(self.transcript, self.flags_pane, id="middle")
        if self.sps_pane is None:
            yield Horizontal(Vertical(self.turn_list, self.context_pane, id="side"), middle)
        else:
            yield Horizontal(self.turn_list, middle, Vertical(self.sps_pane, self.context_pane, id="side"))
            yield digest_bar
        yield keys

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self._after_first_frame)

    async def _after_first_frame(self) -> None:
        await asyncio.sleep(_QUIET_SECONDS)
        highlight.warm_up()
        await self.catch_up()
        await self.after_catching_up()
        await self._look_up_window()

    async def _look_up_window(self) -> None:
        header = self.run.header
        if header.model and not header.context_window and not header.scripted:
            self.context_pane.window = await asyncio.to_thread(known_window, header.model)
            self.context_pane.redraw()
            self.redraw_bars()

    async def after_catching_up(self) -> None:
        """For work that needs the whole run, and must not delay the first frame."""

    @property
    def is_going(self) -> bool:
        return False

    def marks(self) -> Row:
        """For the title, after the outcome."""
        return []

    async def breathe(self) -> None:
        """Give way to the keyboard, between slices of background work."""
        await asyncio.sleep(max(0, self.moved_at + _QUIET_SECONDS - time.monotonic()))

    async def catch_up(self) -> None:
        """Index the rest of the run, showing progress."""
        shown_at = time.monotonic()
        while not self.run.caught_up:
            self.run.read(seconds=SLICE_SECONDS)
            if self.run.caught_up or time.monotonic() > shown_at + 0.25:
                self.show_growth()
                shown_at = time.monotonic()
            await self.breathe()

    def show_growth(self) -> None:
        if (self.following or not self.number) and self.number != self.run.whole_turns:
            self.number = self.run.whole_turns if self.following else min(1, self.run.whole_turns)
            self.show_turn()
        else:
            self.show_turn(keep_place=True)
        self.turn_list.redraw()

    def adopt(self, newer: Run) -> None:
        newer.header.reference = newer.header.reference or self.run.header.reference  # from --variant
        if newer.header.model != self.run.header.model:  # a growing log may name it only with the first reply
            self.context_pane.window = newer.header.context_window
            self.call_later(self.run_worker, self._look_up_window)
        self.context_pane.window = newer.header.context_window or self.context_pane.window
        self.run.become(newer)
        self.run.source.keep_open()
        self.turn, self.number = None, min(self.number, len(newer.outlines))
        self.turn_list.forget()
        if self.sps_pane is not None:
            self.sps_pane.reference = reference_of(newer) or self.sps_pane.reference
            self._timeline = SpsTimeline(self.run, self.sps_pane.reference)
        self.show_growth()

    def problems(self) -> list[str]:
        return [problem.detail for problem in self.run.problems]

    def warnings(self) -> list[str]:
        """The problems, as they are shown."""
        if not self.blind:
            return self.problems()
        from trajectories.catalog.blind import without_paths

        return list(map(without_paths, self.problems()))

    def status(self) -> Row:
        """For the right of the title."""
        return [] if self.run.caught_up else [Span("reading… ", "muted")]

    @property
    def page(self) -> int:
        """The turn that the transcript shows; 0 for the instructions."""
        return 0 if self.showing_instructions else self.number

    def blocks_of(self, page: int) -> list[Block]:
        run = self.shown
        if self.showing_raw:
            return transcript.raw_blocks(run.source.records(*run.span(page)))
        if page == 0:
            return transcript.instruction_blocks(run, scored=not self.blind)
        turn = self.turn if self.turn and self.turn.number == page else run.turn(page)
        return transcript.turn_blocks(run, turn)

    def action_go(self, number: int) -> None:
        self.run.read(through_turn=number, seconds=0.2)
        number = min(max(1, number), self.run.whole_turns)
        self.following = False
        self.moved_at = time.monotonic()
        if number != self.page:
            self.number, self.showing_instructions = number, False
            self.show_turn()

    def on_turn_list_chosen(self, message: TurnList.Chosen) -> None:
        self.action_go(message.number)

    def show_turn(self, *, keep_place: bool = False) -> None:
        # A finished turn has not changed, and it may be huge.
        if not (keep_place and self.turn and self._turn_was_whole):
            self.turn = self.shown.turn(self.number) if self.number else None
            self._turn_was_whole = self.number < len(self.run.outlines)
            self.show_page(keep_place=keep_place)
            self._show_sps()
        self.turn_list.select(self.number)
        self.context_pane.show(self.turn)
        self.redraw_bars()

    def show_page(self, *, keep_place: bool = False) -> None:
        title = (
            f"Turn {self.page}" if self.page else "Instructions" if self.run.prompts or self.number else "Run"
        )
        took = self.turn.reply.duration_s if self.turn and self.page else None
        note = "i: instructions" if self.page == 1 else "i: back" if self.showing_instructions else ""
        if took and took >= 0.1:
            title += f" · reply took {formatting.seconds(took)}"
        self.transcript.set_titles(title + (" · raw events" if self.showing_raw else ""), note)
        self.transcript.show(self.blocks_of(self.page), keep_place=keep_place)

    def _show_sps(self) -> None:
        if self._timeline is None or self.sps_pane is None:
            return
        if self.turn is None:
            self.sps_pane.show(self._timeline.start, 0)
        elif self._timeline.reach(self.number, seconds=0.05):
            self.sps_pane.show(self._timeline.at(self.turn), self.number)
        else:
            self.sps_pane.show(None, self.number)
            self.call_later(self.run_worker, self._reach_selected_turn, group="sps", exclusive=True)

    async def _reach_selected_turn(self) -> None:
        while self._timeline and not self._timeline.reach(self.number, SLICE_SECONDS):
            await self.breathe()
        self._show_sps()
        self.redraw_bars()

    def redraw_bars(self) -> None:
        self._warning_bar.display = bool(self.problems())
        for bar in self._bars:
            bar.redraw()

    def _tab_row(self, width: int) -> Row:
        context = one_line(self.context_pane.usage_of_window())
        return run_bars.tabs(list(self.panes), self.open_pane, context, width)

    def _digest_row(self, width: int) -> Row:
        pane = self.sps_pane
        return digest(pane.state, pane.reference, blind=self.blind) if pane is not None and pane.state else []

    def action_pane(self, index: int) -> None:
        """Focus a pane. In a narrow terminal, only that one shows."""
        if index >= len(self.panes):
            return
        self.remove_class(f"-on-{self.open_pane.lower()}")
        self.open_pane = list(self.panes)[index]
        self.add_class(f"-on-{self.open_pane.lower()}")
        self.set_focus(self.panes[self.open_pane], scroll_visible=False)
        self.redraw_bars()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        panes = list(self.panes.values())
        if event.widget in panes:
            self.action_pane(panes.index(event.widget))
