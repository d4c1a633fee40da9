"""After a deliberate change: pytest tests/tui/test_looks.py --snapshot-update, and look at the pictures."""

import pytest

from trajectories import open_run
from tui.app import ClinsecApp
from tui.screens.replay.screen import ReplayScreen


@pytest.mark.parametrize(
    ("size", "keys"),
    [((200, 60), "l"), ((120, 36), "T l l l l"), ((80, 24), "l l l"), ((80, 24), "G 3")],
    ids=["roomy", "light", "narrow", "narrow-sps"],
)
def test_replay(snap_compare, audit, size, keys):
    app = ClinsecApp(lambda: ReplayScreen(open_run(audit)))

    async def act(pilot):
        await app.workers.wait_for_complete()
        await app.screen.flags.detect()
        await pilot.press(*keys.split())

    assert snap_compare(app, terminal_size=size, run_before=act)
