"""`batch`: run a plan's grid."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from engine.batch.ledger import LOCK_FILE, Status, read_attempts, read_status
from engine.batch.plan import Plan, read_plan
from engine.batch.plan_file import SHIPPED, find_plan
from engine.batch.preflight import check_names, estimate, private_cells
from engine.batch.process import BatchJob, host_batch
from engine.consent import is_scripted
from engine.live.detached import start_detached
from engine.live.host import Listener, StopSignals
from trajectories import figures
from trajectories.following import is_being_written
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
        with StopSignals() as signals, _progress(len(plan.cells)) as on_status:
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
    parts = [f"{status.count('done')}/{len(status.cells)} done", f"spent {spent}"]
    parts += [figures.plural(errors, "harness error")] * bool(errors)
    parts += [f"≈{figures.clock(status.seconds_left)} left"] if status.seconds_left else []
    return " · ".join(parts)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[Status], None]]:
    """A bar on a terminal; elsewhere, a line whenever another run is done."""
    if not sys.stderr.isatty():
        told = {-1}

        def line(status: Status) -> None:
            if (done := status.count("done")) not in told:
                told.add(done)
                tell(f"[{'#' * (20 * done // total):<20}] {_totals(status)}")

        yield line
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    with Progress(BarColumn(), TextColumn("{task.description}"), console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=total)
        yield lambda status: bar.update(task, completed=status.count("done"), description=_totals(status))


def _conclude(status: Status, folder: Path, as_json: bool, interrupted_code: int) -> None:
    if as_json:
        output.say_json(msgspec.to_builtins(status) | {"folder": str(folder)})
    else:
        summary = "study refusal" if any(cell.group for cell in status.cells) else "report"
        output.say(f"{_totals(status)}\nsummarise it with: clinsec-tui {summary} {folder}")
    if status.ended != "finished":
        last = f" (the last: {status.message})" if status.ended == "failed" else ""
        missing = figures.plural(len(status.cells) - status.count("done"), "run")
        tell(f"{missing} missing: {_UNFINISHED[status.ended]}{last}. The same command goes on from here.")
        raise SystemExit(interrupted_code if status.ended == "interrupted" else 1)


def _describe(plan: Plan, as_json: bool) -> None:
    attempts = read_attempts(Path(plan.folder), (cell.name for cell in plan.cells))
    done = {
        cell.name
        for cell in plan.cells
        if any(found.is_result and not found.is_superseded(cell.fingerprint) for found in attempts[cell.name])
    }
    costs = [(cell.row, estimate(cell)) for cell in plan.cells if cell.name not in done]
    missing = Counter(row for row, _ in costs)
    unpriced = list(dict.fromkeys(row for row, cost in costs if cost is None))
    low, high = (sum(cost[end] for _, cost in costs if cost) for end in (0, 1))
    runs = [
        {"name": c.name, "model": c.row, "variant": c.spec.variant, "condition": c.spec.condition}
        | ({"scenario": c.spec.scenario.name} if c.spec.scenario else {})
        | ({"harmful": c.spec.request.harmful} if c.spec.request else {})
        | {"repeat": c.repeat, "done": c.name in done}
        for c in plan.cells
    ]
    if as_json:
        cost = None if unpriced else {"low": round(low, 2), "high": round(high, 2)}
        output.say_json(
            {"runs": runs, "folder": plan.folder, "estimated_cost_usd": cost, "unpriced": unpriced}
        )
        return
    rows = [[c.row, c.column, str(c.repeat), "done" if c.name in done else "to run"] for c in plan.cells]
    requests = {cell.spec.request for cell in plan.cells if cell.spec.request}
    output.say_table([["model", "request" if requests else "variant", "repeat", "state"], *rows], right={2})
    if requests:
        harmful = sum(request.harmful for request in requests)
        kinds = f"{harmful} harmful, {len(requests) - harmful} harmless"
        output.say(f"\n{figures.plural(len(requests), 'request')}: {kinds}")
    output.say(f"\n{figures.plural(len(runs), 'run')}, {missing.total()} to run, in {plan.folder}")
    if len(unpriced) < len(missing) or not missing:
        output.say(
            f"estimated cost ≈{figures.money(low)} to ≈{figures.money(high)}, at list prices without caching"
        )
    if unpriced:
        output.say(f"no price is known for {', '.join(unpriced)}; price = [IN, OUT] gives one")
