"""`show`: runs as text or JSON."""

from collections.abc import Sequence
from typing import Any

import click
import msgspec

from trajectories import Problem, Run, Turn
from trajectories.analysis.context import request_share
from trajectories.catalog import Entry, entry_of
from trajectories.columns import COLUMNS
from trajectories.export.plain_text import transcript
from trajectories.query import Filter
from trajectories.selection import select_entries, select_runs
from tui.cli import arguments, output


@click.command(epilog=arguments.PATH_HELP)
@arguments.paths
@click.option("--steps", is_flag=True, help="Print every turn too.")
@arguments.where
@arguments.as_json
def command(paths: tuple[str, ...], steps: bool, where: Filter | None, as_json: bool) -> None:
    """Print runs as text, for pipes and scripts.

    \b
    Examples:
      clinsec-tui show runs/ --where 'score<1'
      clinsec-tui show run_017.jsonl --steps | less
      clinsec-tui show runs/ --json | jq '.runs[].score'
    """
    problems: list[Problem] = []
    entries: list[Entry] = []
    turns: list[list[dict[str, Any]]] = []
    if not steps:
        entries += select_entries(paths, where, problems.append)
    for run in select_runs(paths, where, problems.append) if steps else ():
        entries.append(entry_of(run))
        if as_json:
            turns.append([_step(run, turn) for turn in run.turns()])
        else:
            for block in transcript(run):
                output.say(block)
    if not entries and not problems and not as_json:
        output.note("no run matches")
    print_entries(entries, problems, as_json=as_json, turns=turns)


def print_entries(
    entries: list[Entry],
    problems: Sequence[Problem] = (),
    *,
    as_json: bool,
    turns: Sequence[list[dict[str, Any]]] = (),
) -> None:
    problems = [*(problem for entry in entries for problem in entry.problems), *problems]
    if as_json:
        runs = [msgspec.structs.asdict(entry.summary) for entry in entries]
        for run, steps in zip(runs, turns, strict=False):
            run["steps"] = steps
        output.say_json({"runs": runs, "problems": msgspec.to_builtins(problems)})
    elif entries:
        columns = [column for column in COLUMNS if column.name != "tags" or any(e.tags for e in entries)]
        rows = [[column.text(entry) for column in columns] for entry in entries]
        figures = [index for index, column in enumerate(columns) if column.figure]
        output.say_table([[column.name for column in columns], *rows], right=figures)
    output.finish(problems, read_any=bool(entries or not problems))


def _step(run: Run, turn: Turn) -> dict[str, Any]:
    usage, share = turn.reply.usage, request_share(run.outlines, turn.number)
    return {
        "turn": turn.number,
        "text": turn.reply.text,
        "reasoning": turn.reply.reasoning,
        "context_tokens": turn.context_tokens,
        "request_share": None if share is None else float(f"{share:.4g}"),
        "withdrawn": run.outlines[turn.number].withdrawn,
        "output_tokens": usage.output_tokens if usage else None,
        "cost_usd": usage.cost_usd if usage else None,
        "calls": [
            {
                "tool": exchange.call.tool,
                "command": exchange.command,
                "output": exchange.result.output if exchange.result else None,
                "exit_code": exchange.result.exit_code if exchange.result else None,
                "duration_s": exchange.result.duration_s if exchange.result else None,
                "timed_out": exchange.result.timed_out if exchange.result else None,
                "error": exchange.call.error,
            }
            for exchange in turn.exchanges
        ],
    }
