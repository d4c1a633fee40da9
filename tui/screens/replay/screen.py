"""The replay screen's keys, and moving through a run. Other work is imported when its key is pressed."""

from itertools import chain
from typing import ClassVar

from textual.binding import BindingType
from textual.timer import Timer

from trajectories import Run
from trajectories.util.text import one_line
from tui.screens.base import key
from tui.screens.replay.rating_view import RatingView
from tui.widgets.document import label
from tui.widgets.rows import Row, Span

_SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16)  # turns a second


class ReplayScreen(RatingView):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("right,l", "step(1)", "Next turn"),
        key("left,h", "step(-1)", "Previous turn"),
        key("g", "go(1)", "First turn"),
        key("G", "last", "Last turn"),
        key("colon", "jump", "Go to a turn by its number"),
        key("space", "play", "Play or pause"),
        key("plus,equals_sign", "speed(1)", "Play faster"),
        key("minus", "speed(-1)", "Play slower"),
        key("e", "error(1)", "Next error"),
        key("E", "error(-1)", "Previous error"),
        key("dollar_sign", "heaviest('cost')", "The turn that cost most; again for the next"),
        key(
            "circumflex_accent",
            "heaviest('growth')",
            "The turn that grew the context most; again for the next",
        ),
        key("o,enter", "folds", "Unfold or fold long text"),
        key("i", "instructions", "Show or hide the instructions"),
        key("r", "raw", "Show or hide the raw events"),
        key("c", "copy_commands", "Copy the turn's commands"),
        key("C", "copy_output", "Copy the turn's output"),
        key("f", "fork", "Fork: go on from this turn in a new run"),
        key("d", "diff", "Compare a fork with its parent"),
        key("D", "sps_detail", "The checks beside the SPS, with plots"),
        key("a", "subagent", "Open this turn's subagent"),
        key("full_stop", "neighbour(1)", "Next run of the list"),
        key("comma", "neighbour(-1)", "Previous run of the list"),
        key("w", "problems", "List the warnings about this log"),
        key("tab", "cycle(1)", "Next pane"),
        key("shift+tab", "cycle(-1)", "Previous pane"),
        key("1", "pane(0)", "First pane: the transcript"),
        key("2", "pane(1)", "Second pane: the turns"),
        key("3", "pane(2)", "Third pane: the SPS if there is one, or the context"),
        key("4", "fourth_pane", "Fourth pane: the context"),
        key("escape", "escape", "End the range or the search, or leave the raw events or the instructions"),
    ]
    LEGEND = (
        ("✓ ✗ …", "A turn's commands succeeded; one failed; one has no result"),
        ("⚑", "The turn has a tag"),
        ("● ○", "Submitted, in submission.txt; only printed"),
        ("✓ ½ ✗", "A value is in tolerance; earns half credit; is out of tolerance"),
        ("◆ ⑂", "A person steered this turn; it is inherited from the parent of a fork"),
        ("↳ ↺", "The turn started a subagent; the context was compacted after it"),
        ("⊘ ↻ ⚠", "A reply was withdrawn; the request was repeated; a reply was on a damaged line"),
        ("– ≈ ≥", "Unknown; an estimate; a sum to which some turns gave no figure"),
    )

    def __init__(self, run: Run, turn: int = 1, search: str = "") -> None:
        self._player: Timer | None = None
        self._speed = _SPEEDS.index(1)
        self._last_heavy = ("", 0)  # the measure, and the turn that it led to
        super().__init__(run, turn, search)
        self.context_pane.set_titles("Context", "$ cost most · ^ grew most")

    def hints(self) -> list[tuple[str, str, str]]:
        found = [("n", "next", "match(1)"), ("esc", "end search", "escape")]
        return [
            ("←→", "turn", "step(1)"),
            ("space", "pause" if self._player else "play", "play"),
            *([("+-", "speed", "speed(1)")] if self._player else []),
            *(found if self.search else [("/", "search", "search")]),
            *(
                [("a", "subagent", "subagent")]
                if self.number and self.run.outlines[self.number].subagents
                else []
            ),
            ("t", "tag", "tag"),
            ("]", "next flag", "flag(1)"),
            *([("R", "reviewed", "reviewed"), (".", "next run", "neighbour(1)")] if self.neighbour else []),
            ("e", "error", "error(1)"),
            *([("f", "fork", "fork")] if self.check_action("fork", ()) and not self.blind else []),
            *([("d", "diff", "diff")] if self.run.header.parent and not self.blind else []),
            ("o", "unfold", "folds"),
            ("tab", "pane", "cycle(1)"),
            ("i", "instructions", "instructions"),
            *([] if self.blind else [("r", "raw", "raw")]),
            ("c", "copy", "copy_commands"),
            ("^p", "commands", "palette"),
        ]

    def status(self) -> Row:
        row = super().status()
        if self._player:
            row.append(Span(f"▶ {_SPEEDS[self._speed]:g}× ", "good"))
        return row

    def action_step(self, turns: int) -> None:
        self.say()
        self.action_go(self.number + (0 if self.showing_instructions and self.number == 1 else turns))

    def action_go(self, number: int) -> None:
        if self._last_heavy[1] not in (0, number):
            self._last_heavy = ("", 0)
            self.say()  # what was said of that turn is not true of this one
        super().action_go(number)

    def action_last(self) -> None:
        self.action_go(len(self.run.outlines))
        self.following = True

    async def action_jump(self) -> None:
        def go(answer: str | None) -> None:
            if answer and answer.strip().isdecimal() and len(answer) < 16:
                self.action_go(int(answer))
            elif answer:
                self.say(f"Not a turn number: {answer}")

        await self.ask("turn", go, f"1 to {len(self.run.outlines)}")

    def action_play(self) -> None:
        if not self._player and self.run.caught_up and self.number == len(self.run.outlines):
            self.action_go(1)
        self._set_playing(self._player is None)

    def action_speed(self, change: int) -> None:
        self._speed = max(0, min(self._speed + change, len(_SPEEDS) - 1))
        self._set_playing(self._player is not None)
        if not self._player:
            self.say(f"Space plays at {_SPEEDS[self._speed]:g}× (turns a second)")

    def _set_playing(self, playing: bool) -> None:
        if self._player:
            self._player.stop()
        self._player = self.set_interval(1 / _SPEEDS[self._speed], self._play_on) if playing else None
        self.redraw_bars()

    def _play_on(self) -> None:
        self.action_go(self.number + 1)
        if self.run.caught_up and self.number == len(self.run.outlines):
            self._set_playing(False)

    def action_error(self, direction: int) -> None:
        outlines = self.run.outlines
        order = [range(self.number + 1, len(outlines) + 1), range(1, self.number)]
        numbers = chain(*order) if direction > 0 else chain(*map(reversed, reversed(order)))
        found = next((number for number in numbers if outlines[number].failed), None)
        if found is not None:
            self.action_go(found)
        else:
            other = "other " if self.number and outlines[self.number].failed else ""
            self.say(f"No {other}turn has a failed command" + ("" if self.run.caught_up else " so far"))

    def action_heaviest(self, by: str) -> None:
        from trajectories.analysis.heavy_turns import COST, GROWTH, rank_turns

        ranking = rank_turns(self.run.outlines, COST if by == "cost" else GROWTH)
        if ranking is None:
            self.say("This run has no turns to compare")
            return
        numbers = [number for number, _ in ranking.turns]
        again = self._last_heavy == (by, self.number) and self.number in numbers
        place = (numbers.index(self.number) + 1) % len(numbers) if again else 0
        self._set_playing(False)
        self.action_go(numbers[place])
        self._last_heavy = by, self.number
        rank = f"number {place + 1}" if place else "the most"
        so_far = "" if self.run.caught_up else " so far"
        self.say(f"{ranking.describe(place, self.run.outlines.totals.estimated)}: {rank}{so_far}")

    async def action_search(self) -> None:
        self._set_playing(False)
        await super().action_search()

    def action_folds(self) -> None:
        if self.open_pane != "Transcript":
            self.action_pane(0)
        elif not self.transcript.toggle_folds():
            self.say("Nothing is folded here")

    def action_instructions(self) -> None:
        self.showing_instructions = not self.showing_instructions
        self.action_pane(0)
        self.show_page()

    def show_blind(self) -> None:
        self.start_search("")  # its counts were of the other view
        super().show_blind()
        if self.entry is not None:
            self.show_tags()

    def action_raw(self) -> None:
        if self.blind:
            self.say("The raw events show the model and the score; B ends blind mode")
            return
        self.showing_raw = not self.showing_raw
        self.start_search("")  # its counts were of the other view
        self.action_pane(0)
        self.show_page()

    def action_escape(self) -> None:
        if self._range_start:
            self.action_range()
        elif self.search:
            self.start_search("")
        elif self.showing_raw:
            self.action_raw()
        elif self.showing_instructions:
            self.action_instructions()
        elif self is not self.app.screen_stack[0]:
            self.action_leave()

    def action_cycle(self, direction: int) -> None:
        self.action_pane((list(self.panes).index(self.open_pane) + direction) % len(self.panes))

    def action_fourth_pane(self) -> None:
        self.action_pane(3)

    def action_copy_commands(self) -> None:
        from tui.screens.replay.copying import copy_commands

        copy_commands(self)

    def action_copy_output(self) -> None:
        from tui.screens.replay.copying import copy_output

        copy_output(self)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        applies = {
            "fork": self.run.header.source_format is None,
            "sps_detail": self.sps_pane is not None,
            "fourth_pane": self.sps_pane is not None,
            "neighbour": self.neighbour is not None,
            "subagent": self.run.outlines.subagents > 0,
        }
        return applies.get(action, True)

    def action_neighbour(self, step: int) -> None:
        if self.neighbour is not None:
            with self.saying_errors():
                self.neighbour(step)

    async def action_subagent(self, index: int | None = None) -> None:
        from tui.screens.replay.related_runs import open_subagent

        await open_subagent(self, index)

    async def action_sps_detail(self) -> None:
        from tui.screens.sps_detail import SpsDetailScreen

        await self.app.push_screen(SpsDetailScreen(self.run))

    async def action_diff(self) -> None:
        from tui.screens.replay.related_runs import compare_with_parent

        await compare_with_parent(self)

    async def action_fork(self) -> None:
        from tui.screens.replay.related_runs import offer_fork

        self._set_playing(False)
        await offer_fork(self)

    async def action_problems(self) -> None:
        lines = [label(one_line(problem), "warn") for problem in self.warnings()]
        await self.read_out("Warnings", lines or [label("All of this log was read.")])

    def action_palette(self) -> None:
        self.app.action_command_palette()
