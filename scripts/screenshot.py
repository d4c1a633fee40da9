"""Draws the README's picture from the real screen: python scripts/screenshot.py"""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from trajectories import open_run
from tui.app import ClinsecApp
from tui.screens.replay.screen import ReplayScreen

PICTURE = Path(__file__).parent.parent / "docs" / "replay.svg"


async def draw() -> str:
    app = ClinsecApp(lambda: ReplayScreen(open_run("run_017.jsonl"), turn=6))
    async with app.run_test(size=(140, 38)) as pilot:
        await app.screen.detect()
        await pilot.pause()
        return app.export_screenshot(title="clinsec-tui replay run_017.jsonl")


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as os.environ["CLINSEC_DATA_DIR"]:
        # Without its web fonts, the picture fetches nothing.
        PICTURE.write_text(re.sub(r"\s*@font-face \{.*?\}", "", asyncio.run(draw()), flags=re.DOTALL))
