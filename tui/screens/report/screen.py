"""The screen that shows a report, whose cells open their runs."""

from collections.abc import Iterator, Sequence

from textual.app import ComposeResult

from trajectories import LogError
from trajectories.catalog.query import Filter
from trajectories.formats.discovery import LogPath
from trajectories.report.document import Report
from trajectories.report.tables import Table, headline, tables_of
from trajectories.util import formatting
from trajectories.util.text import one_line
from tui.background import Background
from tui.screens.report.pane import ReportPane
from tui.screens.shared.covered import CoveredScreen
from tui.screens.shared.keys import Key
from tui.widgets.bar import Bar
from tui.widgets.document import label
from tui.widgets.rows import Row, Span, justify, row_width, shorten

Outcome = tuple[Report, list[Table]] | LogError


class ReportScreen(CoveredScreen):
    AUTO_FOCUS = "#runs"
    KEYS = (
        Key("enter", "open", "List the runs behind the cell", "runs"),
        Key("right,l", "step(1)", "Next cell", "cell", shown_as="←→"),
        Key("left,h", "step(-1)", "Previous cell"),
        Key("tab,right_square_bracket", "jump(1)", "Next table", "next table"),
        Key("shift+tab,left_square_bracket", "jump(-1)", "Previous table"),
        Key("slash", "filter", "Report only on the runs that match a filter", "filter"),
        Key("r", "reload", "Read the runs again", "reload"),
        Key("w", "warnings", "Show what could not be read"),
        Key("escape", "leave", "Back, or quit", works_when_hidden=True),
    )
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
        self._job: Background[Outcome] | None = None
        self._pane = ReportPane()
        self._title_bar = Bar(self._title, id="title")

    def compose(self) -> ComposeResult:
        yield from (self._title_bar, self._pane, self.footer)

    def on_mount(self) -> None:
        self.set_interval(0.05, self._collect)

    def on_screen_resume(self) -> None:
        """Reload on opening and on every return, because runs may have been labelled meanwhile."""
        self.action_reload()

    def on_unmount(self) -> None:
        if self._job is not None:
            self._job.stopped.set()

    def action_reload(self) -> None:
        self.on_unmount()
        self._job = Background(self._build_report)

    def _build_report(self, job: Background[Outcome]) -> Iterator[Outcome]:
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
        for outcome in self._job.collect() if self._job else ():
            if isinstance(outcome, LogError):
                self._tables, self._headline, self._problems = [], one_line(str(outcome)), []
            else:
                report, self._tables = outcome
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
        return justify([Span(" Report", "key"), Span(" · ", "faint"), Span(words, "strong")], status, width)

    def action_step(self, direction: int) -> None:
        self._pane.step(direction)

    def action_jump(self, direction: int) -> None:
        self._pane.jump(direction)

    async def action_open(self) -> None:
        piece = self._pane.selected
        if piece and piece.cell and (runs := piece.cell.runs):
            await self.host.open_run_list(piece.about, [record.entry for record in runs])
        else:
            self.show_message("No runs are behind this cell")

    async def action_filter(self) -> None:
        def done(text: str | None) -> None:
            if text is not None:
                with self.show_errors():
                    self._where = Filter(text)
                    self.action_reload()

        await self.ask("filter", done, "model:gpt-4o -is:scripted", self._where.text if self._where else "")

    async def action_warnings(self) -> None:
        lines = [one_line(problem) for problem in self._problems[:1000]] or ["Every file was read."]
        await self.show_text("Warnings", [label(line) for line in lines])
