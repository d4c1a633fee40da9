"""Names in a narrow column, still told apart."""

from collections import defaultdict
from collections.abc import Collection
from itertools import takewhile

from tui.widgets.rows import fit, fit_middle


def _shared_start(names: Collection[str]) -> str:
    same = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in same)


def shared_provider(names: Collection[str]) -> str:
    """Such as `scripted:`, if every name begins with it."""
    return "".join(_shared_start(names).rpartition(":")[:2])


def short_names(names: Collection[str], width: int) -> dict[str, str]:
    """Each is `width` wide. Those that a cut would make alike are shown from where they differ."""
    alike: dict[str, list[str]] = defaultdict(list)
    for name in names:
        alike[fit_middle(name, width)].append(name)
    short: dict[str, str] = {}
    for cut, group in alike.items():
        start = max(0, len(_shared_start(group)) - width // 3)
        short |= {name: cut if len(group) == 1 else fit(f"…{name[start:]}", width) for name in group}
    return short
