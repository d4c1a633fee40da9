"""The tags of many runs: the detectors' from a cache, and the labels as they are now."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from trajectories.annotations.labels import Label
from trajectories.annotations.standing import own_only, reviewers, standing_tags, tag_names
from trajectories.annotations.store import LabelStore
from trajectories.catalog import Entry
from trajectories.finding import LogPath
from trajectories.per_run import PerRun
from trajectories.run import Run
from trajectories.tagging.detect import detect
from trajectories.tagging.story import story_of
from trajectories.tagging.tags import Detection, Tag


def _detect(run: Run) -> Detection:
    return detect(story_of(run))


def detected(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Fills in each one's `detection`."""
    with PerRun("detections", Detection, _detect) as reader:
        for path, of_file in groupby(entries, lambda entry: entry.summary.path):
            runs, failure = reader.read(LogPath(path, named=True))
            found = {(run.id, run.name): run.value for run in runs}
            fault = failure.message if failure else "the file changed while it was read"
            for entry in of_file:
                missing = Detection(failures=[f"no detector ran: {fault}"])
                entry.detection = found.get((entry.summary.id, entry.summary.name), missing)
                yield entry


def apply_labels(entry: Entry, labels: list[Label], rater: str | None = None, *, blind: bool = False) -> None:
    """Blind, only the rater's own tags remain."""
    if blind and rater:
        entry.findings = standing_tags(
            [], [label for label in own_only(labels, rater) if label.kind == "tag"]
        )
    else:
        entry.findings = standing_tags(entry.detection.tags if entry.detection else [], labels, rater)
    entry.tags, entry.reviewers = tag_names(entry.findings), reviewers(labels)


def tagged(entries: Iterable[Entry], store: LabelStore, rater: str | None = None) -> Iterator[Entry]:
    for entry in detected(entries):
        apply_labels(entry, store.current(entry.summary.path, entry.summary.id), rater)
        yield entry


def tags_of(run: Run) -> list[Tag]:
    """Those that stand."""
    tags = standing_tags(_detect(run).tags, LabelStore().current(str(run.path), run.id))
    return [tag for tag in tags if tag.decision != "rejected"]
