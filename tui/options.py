"""The command-line options that apply to every run that a screen opens."""

from typing import Any, NamedTuple

from trajectories import Run


class ViewOptions(NamedTuple):
    turn: int = 1
    reference: dict[str, Any] | None = None
    follow: bool = False
    rater: str | None = None
    blind: bool = False

    def with_reference(self, run: Run) -> Run:
        """Give the run this reference, unless it holds the one that it was graded by."""
        run.header.reference = run.header.reference or self.reference
        return run
