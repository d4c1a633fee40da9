"""The ways from a run to its relatives: a subagent, its parent, a new fork."""

from pathlib import Path

from trajectories import open_run
from trajectories.formats.shared.translation import all_subagents
from trajectories.util.text import one_line
from tui.screens.replay.run_view import RunView
from tui.screens.replay.screen import ReplayScreen


async def open_subagent(view: RunView, index: int | None) -> None:
    # Not the turn on screen, which may be blind: the new screen must be able to show all of it.
    runs = [it.run for it in all_subagents(view.run) if (it.turn, it.depth) == (view.number, 1)]
    if not runs:
        view.say("This turn started no subagent; ↳ marks those that did")
    elif index is not None or len(runs) == 1:
        await view.app.push_screen(ReplayScreen(runs[index or 0]), lambda _: view.show_tags())
    else:
        options = [(str(n), one_line(run.header.name or run.id)) for n, run in enumerate(runs[:9], 1)]
        await view.choose("Subagent", options, lambda n: view.call_later(open_subagent, view, int(n) - 1))


async def compare_with_parent(view: RunView) -> None:
    from trajectories.analysis.comparison import find_parent
    from tui.screens.diff.screen import DiffScreen

    if view.run.header.parent is None:
        view.say("This is no fork. In the browser, space and d compare any two runs")
    elif (parent := find_parent(view.run)) is None:
        view.say("Its parent is not in this folder; use `clinsec-tui diff PARENT FORK`")
    else:
        await view.app.push_screen(DiffScreen(parent, view.run))


async def offer_fork(view: RunView) -> None:
    from tui.screens.dialogs.fork_form import ForkForm
    from tui.screens.replay.live import LiveScreen

    def watch(path: Path | None) -> None:
        if path is not None:
            view.app.push_screen(
                LiveScreen(open_run(path)), lambda _: view.say("" if view.blind else f"The fork is {path}")
            )

    if view.blind:
        view.say("Forking shows the model; B ends blind mode")
    else:
        await view.app.push_screen(ForkForm(view.run, view.page), watch)
