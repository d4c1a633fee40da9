"""Keeps background work out of the way of the keyboard."""

import asyncio
import time

SLICE_SECONDS = 0.005  # of background work between two checks for input
QUIET_SECONDS = 0.06  # without background work after a key, so that its frame is drawn at full speed


class Pacer:
    moved_at = 0.0  # when the user last went to a turn, by the monotonic clock

    def note_move(self) -> None:
        self.moved_at = time.monotonic()

    def seconds_to_wait(self) -> float:
        return max(0, self.moved_at + QUIET_SECONDS - time.monotonic())

    async def yield_to_input(self) -> None:
        """Let waiting keys be handled. Call it between slices of background work."""
        await asyncio.sleep(self.seconds_to_wait())
