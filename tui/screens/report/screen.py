"""The report as a screen, whose cells open their runs."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from trajectories import LogError
from trajectories.catalog.entries import Entry
from trajectories.catalog.query import Filter
from trajectories.formats.discovery import LogPath
from trajectories.report.document import Report
from trajectories.report.tables import Table, headline, tables_of
from trajectories.util import formatting
from trajectories.util.text import one_line
from tui.screens.base import key
from tui.screens.browser.screen import BrowserScreen
from tui.screens.covered import CoveredScreen
from tui.screens.opening import Opener
from tui.screens.report.pane import ReportPane
from tui.screens.scanning import Background
from tui.widgets.bar import Bar
from tui.widgets.document import label
from tui.widgets.rows import Row, Span, row_width, shorten, spread

Made = tuple[Report, list[Table]] | LogError


class ReportScreen(CoveredScreen):
    AUTO_FOCUS = "#runs"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "open", "List the runs behind the cell"),
        key("left,h", "step(-1)", "The cell to the left"),
        key("right,l", "step(1)", "The cell to the right"),
        key("tab,right_square_bracket", "jump(1)", "The next table"),
        key("shift+tab,left_square_bracket", "jump(-1)", "The previous table"),
        key("slash", "filter", "Report only on the runs that match a filter"),
        key("r", "reload", "Read the runs again"),
        key("w", "warnings", "Show what could not be read"),
        key("escape", "leave", "Back, or quit"),
    ]
    LEGEND = (("– ≈ ≥", "Unknown; an estimate; a sum to which some turns or runs gave no figure"),)

    def __init__(
        self, paths: tuple[str, ...], where: Filter | None = None, pass_mark: float | None = None
    ) -> None:
        super().__init__()
        self._pass_mark = pass_mark
        self._paths = paths
        self._where = where
        self._tables: list[Table] = []
        self._headline = ""
        self._problems: list[str] = []
        self._job: Background[Made] | None = None
        self._pane = ReportPane()
        self._title_bar = Bar(self._title, id="title")

    def compose(self) -> ComposeResult:
        yield from (self._title_bar, self._pane, self.key_bar)

    def on_mount(self) -> None:
        self.set_interval(0.05, self._collect)

    def on_screen_resume(self) -> None:
        """Also on coming back from runs, which may have been labelled."""
        self.action_reload()

    def on_unmount(self) -> None:
        if self._job is not None:
            self._job.stopped.set()

    def action_reload(self) -> None:
        self.on_unmount()
        self._job = Background(self._make)

    def _make(self, job: Background[Made]) -> Iterator[Made]:
        def watch(files: Sequence[LogPath]) -> Iterator[LogPath]:
            job.total = len(files)
            for job.done, file in enumerate(files):
                if job.stopped.is_set():
                    return
                yield file

        try:
            report = Report(self._paths, self._where, watch, self._pass_mark)
            yield report, tables_of(report)
        except LogError as error:
            yield error

    def _collect(self) -> None:
        for made in self._job.collect() if self._job else ():
            if isinstance(made, LogError):
                self._tables, self._headline, self._problems = [], one_line(str(made)), []
            else:
                report, self._tables = made
                self._headline, self._problems = headline(report), list(map(str, report.selection.problems))
                self._problems[:0] = filter(None, [report.advice])
            self._pane.show(self._tables)
        self._title_bar.redraw()

    def _title(self, width: int) -> Row:
        job = self._job
        status = [Span(f"⚠ {formatting.plural(len(self._problems), 'warning')} ", "warn", "screen.warnings")]
        status = status if self._problems else []
        if job is not None and job.busy:
            status = [Span(f"reading {job.done:,}/{job.total or 0:,} ", "muted")]
        words = shorten(self._headline, width - row_width(status) - 11)
        return spread([Span(" Report", "key"), Span(" · ", "faint"), Span(words, "strong")], status, width)

    def hints(self) -> list[tuple[str, str, str]]:
        return [
            ("enter", "runs", "open"),
            ("←→", "cell", "step(1)"),
            ("tab", "next table", "jump(1)"),
            ("/", "filter", "filter"),
            ("r", "reload", "reload"),
        ]

    def action_step(self, direction: int) -> None:
        self._pane.step(direction)

    def action_jump(self, direction: int) -> None:
        self._pane.jump(direction)

    async def action_open(self) -> None:
        piece = self._pane.selected
        if piece and piece.cell and (runs := piece.cell.runs):
            await self.app.push_screen(_CellRuns(piece.about, [record.entry for record in runs]))
        else:
            self.say("No runs are behind this cell")

    async def action_filter(self) -> None:
        def done(text: str | None) -> None:
            if text is not None:
                with self.saying_errors():
                    self._where = Filter(text)
                    self.action_reload()

        await self.ask("filter", done, "model:gpt-4o -is:scripted", self._where.text if self._where else "")

    async def action_warnings(self) -> None:
        lines = [one_line(problem) for problem in self._problems[:1000]] or ["Every file was read."]
        await self.read_out("Warnings", [label(line) for line in lines])


class _CellRuns(BrowserScreen):
    """The browser, on some of the runs in their files."""

    BINDINGS: ClassVar[list[BindingType]] = [key("escape", "back", "Clear the filter, or go back")]

    def __init__(self, about: str, entries: list[Entry]) -> None:
        super().__init__(tuple(dict.fromkeys(entry.summary.path for entry in entries)), Opener(), Filter())
        self._about = about
        self._wanted = {entry.key for entry in entries}

    def includes(self, entry: Entry) -> bool:
        return entry.key in self._wanted

    def subject(self) -> str:
        return self._about

    def action_back(self) -> None:
        if self.runs.where or self.table.marked:
            self.action_clear()
        else:
            self.action_leave()
