"""What the studies write alike: a title, a rate with a plot of its interval, and the runs left out."""

from collections.abc import Mapping
from textwrap import wrap

from trajectories.stats.proportions import Interval
from trajectories.util.formatting import UNKNOWN, percent
from trajectories.util.text import cut_middle, one_line

FEW = 10  # below this, an interval can be 50 points wide
WIDTH, NAME_WIDTH = 80, 26
SCRIPTED = "Scripted: these rates test the machinery, and are no finding about any model."
_AXIS = "0%      50%      100%"


def model_title(name: str, scripted: bool) -> list[str]:
    return [*wrap(one_line(name, 400), WIDTH), *[SCRIPTED] * scripted]


def left_out(counts: Mapping[str, int]) -> list[str]:
    """From the number of runs for each reason."""
    reasons = [f"{count:,} {why}" for why, count in counts.items() if count]
    return wrap(f"Runs left out: {', '.join(reasons)}.", WIDTH) if reasons else []


def heading(title: str, last: str = "") -> str:
    return _row(title, "n ", "rate", "95% CI", _AXIS, last)


def rate_row(name: str, count: int, n: int, interval: Interval | None, too_few: bool, last: str = "") -> str:
    name, rate = name_cell(name, NAME_WIDTH), count / n if n else None
    counted = f"{count}/{n}" + ("*" if too_few else " ")
    return _row(
        f"  {name}",
        counted,
        percent(rate),
        percents(interval),
        interval_plot(rate, interval, len(_AXIS)),
        last,
    )


def percents(interval: Interval | None) -> str:
    return "–".join(map(percent, interval)).replace("%–", "–") if interval else UNKNOWN


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _row(name: str, count: str, rate: str, interval: str, plot: str, last: str) -> str:
    return (
        f"{name:<{NAME_WIDTH + 2}}{count:>10} {rate:>4} {interval:>8} {plot:<{len(_AXIS)}} {last:>5}".rstrip()
    )


def name_cell(name: str, width: int) -> str:
    return cut_middle(one_line(name), width, tail=width // 3)


def interval_plot(share: float | None, interval: Interval | None, width: int) -> str:
    if share is None or interval is None:
        return ""
    low, high, point = (round(value * (width - 1)) for value in (*interval, share))
    return "".join("o" if at == point else "=" if low <= at <= high else "." for at in range(width))
