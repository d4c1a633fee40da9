"""Put a comparison into words, for the screen and for text alike."""

from pathlib import Path

from trajectories.analysis.alignment import Kind, Pair
from trajectories.analysis.comparison import SPENDING, Comparison, Difference, change
from trajectories.analysis.sps_outcome import LABELS, SpsValue, sps_number
from trajectories.core.model import Summary
from trajectories.formats.discovery import short_name
from trajectories.util import formatting
from trajectories.util.text import one_line

MARKS = {
    Kind.SAME: ("=", "the same commands and results"),
    Kind.RESULTS: ("!", "the same commands, other results"),
    Kind.SIMILAR: ("~", "similar, but not the same"),
    Kind.DIFFERENT: ("≠", "unlike turns"),
    Kind.ONLY_A: ("<", "only in A"),
    Kind.ONLY_B: (">", "only in B"),
    Kind.INHERITED: ("⑂", "shared up to the fork"),
}
INFERRED = "A submission is inferred from commands and their output."


def name_of(run: Summary) -> str:
    return one_line(run.name or short_name(Path(run.path)))


def _place(pair: Pair) -> str:
    if pair.a and pair.b:
        return (
            f"turn {pair.a.turn}" if pair.a.turn == pair.b.turn else f"turns {pair.a.turn} and {pair.b.turn}"
        )
    return f"turn {pair.a.turn} of A" if pair.a else f"turn {pair.b and pair.b.turn} of B"


def divergence(comparison: Comparison) -> str:
    """Describe where the two runs first differ."""
    pairs, first = comparison.alignment.pairs, comparison.alignment.first_divergence
    if first is None:
        return "no divergence: the same commands and results" if pairs else "no turns to compare"
    pair = pairs[first]
    words = f"first divergence at {_place(pair)}, in {pair.differs_in}"
    acts = next((later for later in pairs if later.differs_in == "commands"), pair)
    return words if acts is pair else f"{words}; in commands at {_place(acts)}"


def fork_relation(comparison: Comparison) -> str | None:
    """Describe how the runs are related by a fork, if they are."""
    a, b, turn = comparison.a.summary, comparison.b.summary, comparison.alignment.fork_turn
    if turn is None:
        return None
    who = "B forks from A" if b.forked_from == a.id else "A forks from B" if a.forked_from == b.id else None
    return f"{who or 'two forks of one run part'} after turn {turn}"


def fork_messages(comparison: Comparison) -> list[str]:
    """Return the messages that the forks were given.

    A parent's own fork message is left out, since both share it.
    """
    sides = (("A", comparison.a, comparison.b), ("B", comparison.b, comparison.a))
    return [
        f"{letter} was told: {one_line(side.fork_message)}"
        for letter, side, other in sides
        if side.fork_message and other.summary.forked_from != side.summary.id
    ]


def figure_groups(comparison: Comparison) -> list[tuple[str, list[Difference]]]:
    """Group the figures.

    A fork is not billed for what it inherits, so its spend is compared only after the fork.
    """
    if not comparison.after_fork:
        return [("whole run", comparison.totals)]
    return [
        ("whole run", [row for row in comparison.totals if row.name not in (*SPENDING, "tool_calls")]),
        (f"after turn {comparison.alignment.fork_turn}", comparison.after_fork),
    ]


def sps_rows(comparison: Comparison) -> list[tuple[str, str, str, str]]:
    """Return rows of a label, A, B and B minus A. There are none unless a run has a reference."""

    def cell(value: SpsValue | None, name: str) -> str:
        if value is None or value.value is None:
            return f"{formatting.UNKNOWN}  "
        return f"{'' if value.submitted else '○'}{sps_number(value.value, name)} {value.mark}"

    rows = []
    for name, label in LABELS.items() if comparison.a.sps or comparison.b.sps else ():
        a, b = (side.sps.values[name] if side.sps else None for side in (comparison.a, comparison.b))
        gap = change(a.value, b.value) if a and b else None
        rows.append((label, cell(a, name), cell(b, name), sps_number(gap, name, "+")))
    return rows


def references_differ(comparison: Comparison) -> bool:
    a, b = comparison.a.sps, comparison.b.sps
    return bool(a and b and any(a.values[name].reference != b.values[name].reference for name in LABELS))
