"""Who is rating, and what they have done since the program started."""

from dataclasses import dataclass, field
from typing import Protocol

from trajectories import Run
from trajectories.annotations.labels import Label
from trajectories.annotations.rating import Rating
from trajectories.annotations.store import LabelStore
from trajectories.catalog import Entry
from trajectories.tagging.listing import apply_labels


class _App(Protocol):
    blind: bool


@dataclass
class Session:
    rater: str
    app: _App
    store: LabelStore = field(default_factory=LabelStore)
    acts: list[Label] = field(default_factory=list)  # that can be undone

    @property
    def blind(self) -> bool:
        return self.app.blind

    def rating(self, run: Run) -> Rating:
        return Rating(self.store, run, self.rater, blind=self.blind)

    def label(self, entry: Entry) -> None:
        apply_labels(entry, self.store, self.rater, blind=self.blind)
