"""Agent runs: what happened, and what it means. docs/python-api.md describes these names."""

from typing import TYPE_CHECKING, Any

from trajectories.core.model import Exchange, Problem, Summary, Turn
from trajectories.core.run import Run
from trajectories.formats.discovery import load_runs, open_run
from trajectories.util.errors import FilterError, LogError

if TYPE_CHECKING:
    from trajectories.catalog.dataframes import runs_dataframe, turns_dataframe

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
        from trajectories.catalog import dataframes

        return getattr(dataframes, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
