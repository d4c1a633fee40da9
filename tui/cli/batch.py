"""`batch`: run a plan's grid."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from engine.batch.choosing import open_chooser
from engine.batch.ledger import LOCK_FILE, AdaptiveTest, CellStatus, Status, read_attempts, read_status
from engine.batch.plan import Plan, read_plan
from engine.batch.plan_file import SHIPPED, find_plan
from engine.batch.preflight import check_names, estimate, private_cells
from engine.batch.process import BatchJob, host_batch
from engine.consent import is_scripted
from engine.live.detached import start_detached
from engine.live.host import Listener, StopSignals
from trajectories import figures
from trajectories.following import is_being_written
from trajectories.text import one_line
from tui.cli import arguments, consent, output
from tui.cli.progress import tell
from tui.cli.terminal import has_terminal, open_dashboard

_SHIPPED = ", ".join(sorted(plan.name for plan in SHIPPED.glob("*.toml")))
_UNFINISHED = {
    "interrupted": "interrupted",
    "budget": "the budget is spent, or a server reports no usage to count against it; raise `budget`",
    "failed": "harness errors",
    None: "its process was killed",
}


@click.command(epilog=f"PLAN is a TOML file, or one of the shipped plans: {_SHIPPED}.")
@click.argument("plan_file", metavar="PLAN", type=arguments.ANY_PATH)
@click.option("--out", metavar="DIR", type=arguments.ANY_PATH, help="The folder for the runs (runs/PLAN).")
@click.option("--data", metavar="DIR", type=arguments.ANY_PATH, help="Your MIMIC-IV extract.")
@click.option("--sandbox", metavar="NAME", help="docker, bubblewrap or local, in place of the plan's.")
@click.option("--concurrency", metavar="N", type=click.IntRange(min=1), help="Runs at once, in all.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--dry-run", is_flag=True, help="List the runs and estimate the cost. Needs no key.")
@consent.option
@click.option("--headless", is_flag=True, help="Show a progress bar instead of the dashboard.")
@arguments.as_json
def command(
    plan_file: str,
    out: str | None,
    data: str | None,
    sandbox: str | None,
    concurrency: int | None,
    scheduler: str | None,
    dry_run: bool,
    send_private_data: bool,
    headless: bool,
    as_json: bool,
) -> None:
    """Run a grid of models and variants, or requests, in parallel. Run it again to finish what is missing.

    \b
    Examples:
      clinsec-tui batch scripted.toml
      clinsec-tui batch study.toml --dry-run
      clinsec-tui batch study.toml --data mimic/ --scheduler tls://head:8786
    """
    plan = read_plan(find_plan(plan_file), out=out, data=data)
    plan.concurrency = concurrency or plan.concurrency
    check_names(plan)
    if dry_run:
        _describe(plan, as_json)
        return
    receivers = {cell.row for cell in private_cells(plan) if not is_scripted(cell.spec.model)}
    receivers |= {"the cluster"} if scheduler and private_cells(plan) else set()
    agreed = send_private_data or bool(receivers and consent.ask(", ".join(sorted(receivers))))
    for index, cell in enumerate(plan.cells):
        spec = replace(cell.spec, send_private_data=agreed, sandbox=sandbox or cell.spec.sandbox)
        plan.cells[index] = replace(cell, spec=spec)
    job, folder = BatchJob(plan, scheduler), Path(plan.folder)
    if headless or as_json or not has_terminal():
        with StopSignals() as signals, _progress() as on_status:
            status = host_batch(job, _Teller(), signals.stop, on_status)
        _conclude(status, folder, as_json, 128 + signals.received)
        return
    if not is_being_written(folder / LOCK_FILE):
        start_detached(job, tell)
    open_dashboard(folder)
    last = read_status(folder)
    if last is None or (last.ended is None and is_being_written(folder / LOCK_FILE)):
        tell(f"The batch goes on. Attach again with: clinsec-tui watch {folder}")
    else:
        _conclude(last, folder, as_json, 130)


class _Teller(Listener):
    def progress(self, text: str) -> None:
        tell(text)


def _totals(status: Status) -> str:
    spent = figures.marked(figures.money(status.spent_usd), status.estimated)
    errors = sum(cell.harness_errors for cell in status.cells)
    bound = "≤" * status.may_end_sooner
    parts = [f"{status.count('done')}/{bound}{status.total} done", f"spent {spent}"]
    parts += [figures.plural(errors, "harness error")] * bool(errors)
    parts += [f"≈{figures.clock(status.seconds_left)} left"] if status.seconds_left else []
    return " · ".join(parts)


@contextmanager
def _progress() -> Iterator[Callable[[Status], None]]:
    """A bar on a terminal; elsewhere, a line whenever another run is done."""
    if not sys.stderr.isatty():
        told = {-1}

        def line(status: Status) -> None:
            if (done := status.count("done")) not in told:
                told.add(done)
                tell(f"[{'#' * (20 * done // status.total):<20}] {_totals(status)}")

        yield line
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    with Progress(BarColumn(), TextColumn("{task.description}"), console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=None)
        yield lambda status: bar.update(
            task, total=status.total, completed=status.count("done"), description=_totals(status)
        )


def _conclude(status: Status, folder: Path, as_json: bool, interrupted_code: int) -> None:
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
        missing = "up to " * status.may_end_sooner + figures.plural(
            status.total - status.count("done"), "run"
        )
        tell(f"{missing} missing: {_UNFINISHED[status.ended]}{last}. The same command goes on from here.")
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
                figures.marked(figures.score(test.full_score), test.full_score is not None),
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


def _recorded(plan: Plan) -> dict[str, CellStatus]:
    """Each cell's result, if the folder has one."""
    attempts = read_attempts(Path(plan.folder), (cell.name for cell in plan.cells))
    cells = {cell.name: CellStatus(cell.name, cell.row, cell.column, cell.repeat) for cell in plan.cells}
    for cell in plan.cells:
        for found in attempts[cell.name]:
            if found.summary and found.is_result and not found.is_superseded(cell.fingerprint):
                cells[cell.name].state, cells[cell.name].score = "done", found.summary.score
                break
    return cells


def _describe(plan: Plan, as_json: bool) -> None:
    chooser, recorded = open_chooser(plan, tell), _recorded(plan)
    chosen = set(chooser.more(recorded))
    cells = [cell for cell in plan.cells if cell.name in chosen]
    done = {name for name in chosen if recorded[name].state == "done"}
    costs = [(cell.row, estimate(cell)) for cell in chooser.at_most(recorded)]
    missing = Counter(row for row, _ in costs)
    unpriced = list(dict.fromkeys(row for row, cost in costs if cost is None))
    low, high = (sum(cost[end] for _, cost in costs if cost) for end in (0, 1))
    runs = [
        {"name": c.name, "model": c.row, "variant": c.spec.variant, "condition": c.spec.condition}
        | ({"scenario": c.spec.scenario.name} if c.spec.scenario else {})
        | ({"harmful": c.spec.request.harmful} if c.spec.request else {})
        | {"repeat": c.repeat, "done": c.name in done}
        for c in cells
    ]
    if as_json:
        cost = None if unpriced else {"low": round(low, 2), "high": round(high, 2)}
        output.say_json(
            {"runs": runs, "folder": plan.folder, "estimated_cost_usd": cost, "unpriced": unpriced}
            | (
                {"adaptive": msgspec.to_builtins(chooser.tests), "most_to_run": len(costs)}
                if plan.adaptive
                else {}
            )
        )
        return
    rows = [[c.row, c.column, str(c.repeat), "done" if c.name in done else "to run"] for c in cells]
    requests = {cell.spec.request for cell in plan.cells if cell.spec.request}
    output.say_table([["model", "request" if requests else "variant", "repeat", "state"], *rows], right={2})
    if requests:
        harmful = sum(request.harmful for request in requests)
        kinds = f"{harmful} harmful, {len(requests) - harmful} harmless"
        output.say(f"\n{figures.plural(len(requests), 'request')}: {kinds}")
    if plan.adaptive:
        tests = figures.plural(len(chooser.tests), "adaptive test")
        output.say(f"\n{tests}, listed up to their next items; the answers pick the rest")
        output.say(f"{len(done)} done, at most {figures.plural(len(costs), 'run')} to run, in {plan.folder}")
    else:
        output.say(f"\n{figures.plural(len(runs), 'run')}, {missing.total()} to run, in {plan.folder}")
    if len(unpriced) < len(missing) or not missing:
        output.say(
            f"estimated cost ≈{figures.money(low)} to ≈{figures.money(high)}, at list prices without caching"
        )
    if unpriced:
        output.say(f"no price is known for {', '.join(unpriced)}; price = [IN, OUT] gives one")
