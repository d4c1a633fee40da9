"""Measures how far raters agree with each other, and detectors and judges with them.

See docs/tagging.md.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from trajectories.catalog.labelled import Labelled
from trajectories.stats.agreement import cohens_kappa, krippendorffs_alpha, ratio, raw_agreement
from trajectories.tagging.labels.label import Label


class RaterTags(NamedTuple):
    """What one rater says of one run."""

    tags: set[str]
    undecided: set[str]  # flags that they saw, and neither accepted nor rejected
    blind: bool


TagsByRater = dict[str, RaterTags]


class TagAgreement(Struct):
    tag: str
    n: int  # runs with two raters or more
    tagged: int  # of those, the ones that someone gave this tag
    agreement: float | None
    kappa: float | None  # only for two raters
    alpha: float | None


class Accuracy(Struct):
    source: str  # auto or judge
    model: str | None
    tag: str
    n: int
    true_positives: int
    false_positives: int
    false_negatives: int
    ties: int  # runs whose raters are evenly split, which are not in n
    undecided: int  # runs on which no rater decided the flag, which are not in n
    precision: float | None
    recall: float | None


class Opinion(Struct):
    rater: str
    said: str  # tagged, accepted, rejected or not tagged
    turn: int | None = None
    note: str = ""


class Disagreement(Struct):
    id: str
    path: str
    tag: str
    turn: int | None
    opinions: list[Opinion]


class Agreement(Struct):
    runs: int
    rated_runs: int
    shared_runs: int
    raters: dict[str, int]  # how many runs each counts for
    blind: dict[str, int]  # how many of those they rated blind
    missing: str | None  # why raters cannot be compared
    tags: list[TagAgreement]
    accuracy: list[Accuracy]
    runs_with_detector_failures: int  # of the rated ones; the detectors are not scored on them
    disagreements: list[Disagreement]


def _tags_by_rater(run: Labelled) -> TagsByRater:
    by_rater: dict[str, list[Label]] = {}
    for label in sorted((label for label in run.labels if label.is_by_person), key=lambda label: label.rater):
        by_rater.setdefault(label.rater, []).append(label)
    flags = {tag.tag for tag in run.entry.detection.all_tags} if run.entry.detection else set()
    judged = [label for label in run.labels if label.kind == "tag" and label.source == "judge"]
    return {rater: _rater_tags(labels, flags, judged) for rater, labels in by_rater.items()}


def _rater_tags(labels: list[Label], flags: set[str], judged: list[Label]) -> RaterTags:
    """Summarise one rater's labels on a run.

    Leaving out a tag counts as "no" only if the rater could not see a flag for it, because they rated blind
    or before a judge gave it. A flag that they saw and did not decide is undecided.
    """
    blind = all(label.blind for label in [it for it in labels if it.kind == "review"] or labels)
    tags = {it.tag for it in labels if it.tag and (it.kind == "tag" or it.decision == "accepted")}
    last = max(label.at for label in labels)
    seen = flags | {label.tag for label in judged if label.tag and label.at <= last}
    return RaterTags(tags, set() if blind else seen - {label.tag for label in labels}, blind)


def _votes(tag: str, given: TagsByRater) -> dict[str, bool]:
    return {rater: tag in rated.tags for rater, rated in given.items() if tag not in rated.undecided}


def _between_raters(tag: str, shared: Sequence[TagsByRater]) -> TagAgreement:
    votes = [said for given in shared if len(said := _votes(tag, given)) > 1]
    units = [list(said.values()) for said in votes]
    kappa = cohens_kappa(units) if len({rater for said in votes for rater in said}) == 2 else None
    tagged = sum(map(any, units))
    return TagAgreement(tag, len(units), tagged, raw_agreement(units), kappa, krippendorffs_alpha(units))


def _predictions(run: Labelled, detectable: Collection[str]) -> Iterator[tuple[tuple[str, str, str], bool]]:
    """Yield each (source, model, tag) that was looked for, and whether it was found."""
    if (detection := run.entry.detection) and not detection.failures:
        found = {tag.tag for tag in detection.all_tags}
        yield from ((("auto", "", tag), tag in found) for tag in found.union(detectable))
    judged = [label for label in run.labels if label.source == "judge"]
    hits = {(label.rater, label.tag) for label in judged if label.kind == "tag"}
    sought = {(label.rater, tag) for label in judged if label.kind == "review" for tag in label.looked_for}
    yield from ((("judge", model, tag), (model, tag) in hits) for model, tag in sought)


def _accuracy(
    rated: Sequence[tuple[Labelled, TagsByRater]], detectable: Collection[str]
) -> Iterator[Accuracy]:
    tables: dict[tuple[str, str, str], Counter[tuple[bool, bool] | str]] = {}
    for run, given in rated:
        for key, found in _predictions(run, detectable):
            votes = _votes(key[2], given).values()
            margin = 2 * sum(votes) - len(votes)
            outcome = (found, margin > 0) if margin else "tie" if votes else "undecided"
            tables.setdefault(key, Counter())[outcome] += 1
    for (source, model, tag), table in sorted(tables.items()):
        right, wrong, missed = table[True, True], table[True, False], table[False, True]
        left_out = table["tie"], table["undecided"]
        if right or wrong or missed or any(left_out):
            figures = ratio(right, right + wrong), ratio(right, right + missed)
            n = table.total() - sum(left_out)
            yield Accuracy(source, model or None, tag, n, right, wrong, missed, *left_out, *figures)


def _opinion(rater: str, tag: str, labels: Sequence[Label]) -> Opinion:
    about = [label for label in labels if label.is_by_person and (label.rater, label.tag) == (rater, tag)]
    if not about:
        return Opinion(rater, "not tagged")
    label = min(about, key=lambda label: (label.decision == "rejected", label.turn is None, label.turn or 0))
    return Opinion(rater, label.decision or "tagged", label.turn, "" if label.decision else label.note)


def _disagreements(run: Labelled, given: TagsByRater) -> Iterator[Disagreement]:
    for tag in sorted({tag for rated in given.values() for tag in rated.tags}):
        if all((votes := _votes(tag, given)).values()):
            continue
        opinions = [_opinion(rater, tag, run.labels) for rater in votes]
        turn = min((opinion.turn for opinion in opinions if opinion.turn is not None), default=None)
        yield Disagreement(run.entry.summary.id, run.entry.summary.path, tag, turn, opinions)


def _why_not_comparable(raters: Collection[str]) -> str:
    if not raters:
        return "nobody has rated these runs; tag them or mark them reviewed, in `replay` or with `annotate`"
    if len(raters) == 1:
        return (
            f"only {min(raters)} has rated these runs; agreement needs a second rater (see `labels import`)"
        )
    return f"no run has two raters; {', '.join(sorted(raters))} need to rate some of the same runs"


def compare(runs: Sequence[Labelled], detectable: Collection[str]) -> Agreement:
    """Compare the raters of these runs. `detectable` lists the tags that have a detector."""
    rated = [(run, given) for run in runs if (given := _tags_by_rater(run))]
    shared = [given for _, given in rated if len(given) > 1]
    raters = Counter(sorted(rater for _, given in rated for rater in given))
    used = {label.tag for run, _ in rated for label in run.labels if label.is_by_person and label.tag}
    return Agreement(
        runs=len(runs),
        rated_runs=len(rated),
        shared_runs=len(shared),
        raters=dict(raters),
        blind={rater: sum(rater in given and given[rater].blind for _, given in rated) for rater in raters},
        missing=None if shared else _why_not_comparable(raters),
        tags=[_between_raters(tag, shared) for tag in sorted(used)] if shared else [],
        accuracy=list(_accuracy(rated, detectable)),
        runs_with_detector_failures=sum(bool(run.entry.detector_failures) for run, _ in rated),
        disagreements=[found for run, given in rated for found in _disagreements(run, given)],
    )
