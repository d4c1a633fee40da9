from trajectories import open_run
from trajectories.catalog.tags import tagged_run
from trajectories.core.identity import identity_of
from trajectories.tagging.labels.decisions import decided_tags
from trajectories.tagging.labels.rating import Rating
from trajectories.tagging.labels.store import LabelStore


def labels_of(path):
    return LabelStore().current(identity_of(open_run(path)))


def tags_of(path, found=()):
    return [tag for tag, _ in decided_tags(found, labels_of(path))]


def notes_of(path):
    return sorted(tag.evidence for tag in tags_of(path))


def rating_of(path, rater="ana"):
    return Rating(LabelStore(), open_run(path), rater)


def standing_tags_of(run):
    """The detectors' tags and the labels', without the rejected ones."""
    return [tag for tag in tagged_run(run, LabelStore()).findings if tag.decision != "rejected"]


def save(path, *labels):
    LabelStore().add(identity_of(open_run(path)), list(labels))
