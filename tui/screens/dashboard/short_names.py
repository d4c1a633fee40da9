"""Names in a narrow column, still told apart."""

from collections import defaultdict
from collections.abc import Collection
from os.path import commonprefix

from tui.widgets.rows import fit, fit_middle


def shared_provider(names: Collection[str]) -> str:
    """Return the prefix that all names share, such as `scripted:`."""
    return "".join(commonprefix(list(names)).rpartition(":")[:2])  # noqa: RUF071


def short_names(names: Collection[str], width: int) -> dict[str, str]:
    """Shorten names to `width`. Names that would then be equal are shown from where they differ."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in names:
        alike[fit_middle(name, width)].append(name)
    short: dict[str, str] = {}
    for cut, group in alike.items():
        start = max(0, len(commonprefix(group)) - width // 3)  # noqa: RUF071
        short |= {name: cut if len(group) == 1 else fit(f"…{name[start:]}", width) for name in group}
    return short
