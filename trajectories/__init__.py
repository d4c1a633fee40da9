"""Agent runs: what happened, and what it means. docs/python-api.md describes these names."""

from typing import TYPE_CHECKING, Any

from trajectories.errors import FilterError, LogError
from trajectories.finding import load_runs, open_run
from trajectories.model import Exchange, Problem, Summary, Turn
from trajectories.run import Run

if TYPE_CHECKING:
    from trajectories.dataframes import runs_dataframe, turns_dataframe

__all__ = [
    "Exchange",
    "FilterError",
    "LogError",
    "Problem",
    "Run",
    "Summary",
    "Turn",
    "load_runs",
    "open_run",
    "runs_dataframe",
    "turns_dataframe",
]


def __getattr__(name: str) -> Any:
    # On first use, since replay has no need of the index behind them.
    if name in ("runs_dataframe", "turns_dataframe"):
        from trajectories import dataframes

        return getattr(dataframes, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
