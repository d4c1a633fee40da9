"""Attaches a run's detached labels, for the browser and for replay."""

from trajectories.catalog.detached import attach, describe, reason
from trajectories.catalog.entries import Entry
from trajectories.tagging.labels.label import Detached
from trajectories.util.formatting import plural
from trajectories.util.text import one_line
from tui.screens.shared.base import MainScreen


def detached_warnings(entry: Entry) -> list[str]:
    return [f"Detached, A attaches: {describe(it.label)} ({reason(it)})" for it in entry.detached]


async def attach_labels(screen: MainScreen, entry: Entry) -> None:
    """Attach the run's detached labels. If some may belong to other runs, ask which to attach."""

    def save(labels: list[Detached]) -> None:
        with screen.show_errors():
            lines, unfit = attach(screen.session.store, entry, labels)
            screen.session.undo_stack += lines
            screen.show_tags()
            left = f"; {len(unfit)} left, for a turn that this run lacks" if unfit else ""
            screen.show_message(f"Attached {plural(len(lines), 'label')}{left}")

    found = entry.detached
    if not found:
        screen.show_message("This run has no detached labels")
    elif not any(it.needs_choice for it in found):
        save(found)
    else:
        options = [(str(n), one_line(describe(it.label), 60)) for n, it in enumerate(found[:9], 1)]
        await screen.choose(
            "These labels also fit other runs. Attach which?",
            [*options, ("a", "all")],
            lambda key: save(found if key == "a" else [found[int(key) - 1]]),
        )
