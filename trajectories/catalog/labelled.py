"""Pair runs with their labels, for comparing and exporting."""

from collections.abc import Sequence
from typing import NamedTuple

from trajectories.catalog.counting import distinct
from trajectories.catalog.entries import Entry
from trajectories.catalog.tags import RunsLabels, read_labels
from trajectories.tagging.labels.label import Label
from trajectories.tagging.labels.store import LabelStore


class Labelled(NamedTuple):
    entry: Entry
    by_run: RunsLabels

    @property
    def labels(self) -> list[Label]:
        """Return the run's own labels, and its subagents' tags and decisions."""
        own, *theirs = self.by_run
        return own + [label for labels in theirs for label in labels if label.kind != "review"]


def labelled_runs(entries: Sequence[Entry], store: LabelStore) -> list[Labelled]:
    """Return each run once with its labels.

    Copies, as in two raters' folders, count as the fullest one, with the labels of all.
    """
    return [Labelled(entry, read_labels(entry, store)) for entry in distinct(entries).runs]
