"""What `batch` prints while it runs without the dashboard, and when it ends."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from engine.batch.ledger import AdaptiveTest, Status
from engine.live.host import Listener
from trajectories.util import formatting
from trajectories.util.text import one_line
from tui.cli import output

_UNFINISHED = {
    "interrupted": "interrupted",
    "budget": "the budget is spent, or a server reports no usage to count against it; raise `budget`",
    "failed": "harness errors",
    None: "its process was killed",
}


class Notes(Listener):
    def progress(self, text: str) -> None:
        output.note(text)


def _totals(status: Status) -> str:
    spent = formatting.marked(formatting.money(status.spent_usd), status.estimated)
    errors = sum(cell.harness_errors for cell in status.cells)
    bound = "≤" * status.may_end_sooner
    parts = [f"{status.count('done')}/{bound}{status.total} done", f"spent {spent}"]
    parts += [formatting.plural(errors, "harness error")] * bool(errors)
    parts += [f"≈{formatting.clock(status.seconds_left)} left"] if status.seconds_left else []
    return " · ".join(parts)


@contextmanager
def progress_bar() -> Iterator[Callable[[Status], None]]:
    """A bar on a terminal; elsewhere, a line whenever another run is done."""
    if not sys.stderr.isatty():
        told = {-1}

        def line(status: Status) -> None:
            if (done := status.count("done")) not in told:
                told.add(done)
                output.note(f"[{'#' * (20 * done // status.total):<20}] {_totals(status)}")

        yield line
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    with Progress(BarColumn(), TextColumn("{task.description}"), console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=None)
        yield lambda status: bar.update(
            task, total=status.total, completed=status.count("done"), description=_totals(status)
        )


def conclude(status: Status, folder: Path, as_json: bool, interrupted_code: int) -> None:
    if as_json:
        output.say_json(msgspec.to_builtins(status) | {"folder": str(folder)})
    elif status.adaptive:
        _say_tests(status.adaptive)
        output.say(f"\n{_totals(status)}, in {folder}")
    else:
        summary = "study refusal" if any(cell.group for cell in status.cells) else "report"
        output.say(f"{_totals(status)}\nsummarise it with: clinsec-tui {summary} {folder}")
    if status.ended != "finished":
        last = f" (the last: {status.message})" if status.ended == "failed" else ""
        missing = "up to " * status.may_end_sooner + formatting.plural(
            status.total - status.count("done"), "run"
        )
        output.note(
            f"{missing} missing: {_UNFINISHED[status.ended]}{last}. The same command goes on from here."
        )
        raise SystemExit(interrupted_code if status.ended == "interrupted" else 1)


def _say_tests(tests: list[AdaptiveTest]) -> None:
    repeated = any(test.repeat > 1 for test in tests)
    for number, heading in enumerate(dict.fromkeys((test.benchmark, test.condition) for test in tests)):
        output.say("\n" * bool(number) + one_line(", ".join(heading)))
        rows = [
            [
                test.model + f" #{test.repeat}" * repeated,
                str(len(test.items)) + (f" ({n} unscored)" if (n := test.answers.count(None)) else ""),
                test.stopped or "unfinished",
                test.ability_text,
                formatting.marked(formatting.score(test.full_score), test.full_score is not None),
            ]
            for test in tests
            if (test.benchmark, test.condition) == heading
        ]
        output.say_table(
            [["model", "items", "stopped", "ability ± SE", "full score"], *rows], right={1, 3, 4}
        )
    if scripted := dict.fromkeys(test.model for test in tests if test.scripted):
        output.say(one_line(f"Scripted, so no finding about any model: {', '.join(scripted)}"))
    if any(test.scripted_calibration for test in tests):
        output.say("The calibration was made from scripted or simulated answers.")
