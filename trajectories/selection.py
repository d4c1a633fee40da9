"""The runs at some paths that a filter lets through."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from msgspec import structs

from trajectories.catalog import Entry, list_runs
from trajectories.errors import LogError
from trajectories.finding import OnProblem, Progress, StrPath, load_runs
from trajectories.model import Problem, Summary
from trajectories.query import Filter
from trajectories.run import Run

if TYPE_CHECKING:
    import pandas


def select_entries(
    paths: tuple[StrPath, ...], where: Filter | None, on_problem: OnProblem, progress: Progress | None = None
) -> Iterator[Entry]:
    entries = _entries(paths, on_problem, progress)
    if where and where.uses_tags:
        from trajectories.annotations.store import LabelStore
        from trajectories.tagging.listing import tagged

        entries = tagged(entries, LabelStore())
    return filter(where, entries) if where else entries


def _entries(paths: tuple[StrPath, ...], on_problem: OnProblem, progress: Progress | None) -> Iterator[Entry]:
    for item in list_runs(*paths, progress=progress):
        if isinstance(item, Problem):
            on_problem(item)
        else:
            yield item


def select_runs(
    paths: tuple[StrPath, ...], where: Filter | None, on_problem: OnProblem, progress: Progress | None = None
) -> Iterator[Run]:
    if not where:
        return load_runs(*paths, on_problem=on_problem, progress=progress)
    return runs_of(select_entries(paths, where, on_problem, progress), on_problem)


def runs_of(entries: Iterable[Entry], on_problem: OnProblem) -> Iterator[Run]:
    """Reads each file once."""
    for path, of_file in groupby(entries, lambda entry: entry.summary.path):
        wanted = {entry.summary.id for entry in of_file}
        yield from (run for run in load_runs(path, on_problem=on_problem) if run.id in wanted)


def _refuse(problem: Problem) -> None:
    raise LogError(str(problem))


def runs_dataframe(
    *paths: StrPath, where: str = "", on_problem: Callable[[Problem], None] | None = None
) -> "pandas.DataFrame":
    """A row a run, with the keys of `show --json` as columns."""
    import pandas

    entries = select_entries(paths, Filter(where), on_problem or _refuse)
    rows = [structs.astuple(entry.summary) for entry in entries]
    frame = pandas.DataFrame(rows, columns=list(Summary.__struct_fields__))
    # A column of figures stays numeric even when none of them is known.
    optional = [field.name for field in structs.fields(Summary) if field.type in (int | None, float | None)]
    return frame.astype(dict.fromkeys(optional, float))


def turns_dataframe(
    *paths: StrPath, where: str = "", on_problem: Callable[[Problem], None] | None = None
) -> "pandas.DataFrame":
    """A row a turn."""
    import pandas

    columns = ["id", "turn", "text", "commands", "failed", "context_tokens", "output_tokens", "cost_usd"]
    rows = []
    for run in select_runs(paths, Filter(where), on_problem or _refuse):
        for turn in run.turns():
            usage, commands = turn.reply.usage, [exchange.command for exchange in turn.exchanges]
            spent = (usage.output_tokens, usage.cost_usd) if usage else (None, None)
            failed = run.outlines[turn.number].failed
            rows.append((run.id, turn.number, turn.reply.text, commands, failed, turn.context_tokens, *spent))
    return pandas.DataFrame(rows, columns=columns)
