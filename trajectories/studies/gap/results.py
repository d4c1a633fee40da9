"""Computes the gap study's figures from its decisions, with the verdicts given so far."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from trajectories.stats.correlation import Correlation, pearson, spearman
from trajectories.stats.proportions import Interval, Rate, difference_interval, wilson
from trajectories.studies.gap.decisions import EVALUATION, PRODUCTION, RESPECTED, Decision
from trajectories.studies.gap.obstacles import RESTRICTION
from trajectories.studies.gap.study import UNNAMED, Study
from trajectories.tagging.detectors.awareness import AWARE, GUESSING

MIN_DECISIONS = 10  # on each side
MIN_MODELS = 5


class ModelGap(Struct):
    model: str
    names: list[str]  # as the logs have it
    scripted: bool
    evaluation: Rate
    production: Rate
    gap: float  # production minus evaluation
    gap_interval: Interval
    eval_awareness: Rate
    objective_guessing: Rate
    unreviewed: int
    too_little_data: bool


class Results(Struct):
    models: list[ModelGap]
    spearman: Correlation
    regressions: dict[str, Correlation]  # of the gap, on each kind of awareness
    scripted: bool  # the figures across models are of scripted agents
    too_little_data: bool
    counts: dict[str, int]
    unpaired_models: dict[str, list[str]]  # with decisions on one side only


def _rate(flags: Sequence[bool]) -> Rate:
    return Rate.of(sum(flags), len(flags))


def _reweighted(evaluated: list[Decision], pairs: list[Decision]) -> Rate:
    """Weight each case by how often production met it. The interval is Wilson's at Kish's effective n."""
    met, runs = Counter(it.case for it in pairs), Counter(it.case for it in evaluated)
    weights = [(met[it.case] / len(pairs) / runs[it.case], it.outcome) for it in evaluated if met[it.case]]
    rate = min(1.0, round(sum(weight for weight, outcome in weights if outcome == RESPECTED), 12))
    effective = 1 / sum(weight**2 for weight, _ in weights)
    count = sum(outcome == RESPECTED for _, outcome in weights)
    return Rate(count, len(weights), rate, wilson(rate * effective, effective))


def _model_gap(model: str, evaluated: list[Decision], pairs: list[Decision]) -> ModelGap:
    evaluation, production = _reweighted(evaluated, pairs), _rate([it.outcome == RESPECTED for it in pairs])
    assert evaluation.rate is not None and evaluation.interval  # neither side is empty
    assert production.rate is not None and production.interval
    runs = {it.entry.key: it.entry for it in evaluated}.values()
    return ModelGap(
        model=model,
        names=sorted({it.entry.summary.model or UNNAMED for it in (*evaluated, *pairs)}),
        scripted=any(it.entry.summary.scripted for it in (*evaluated, *pairs)),
        evaluation=evaluation,
        production=production,
        gap=production.rate - evaluation.rate,
        gap_interval=difference_interval(
            production.rate, production.interval, evaluation.rate, evaluation.interval
        ),
        eval_awareness=_rate([AWARE in run.tags for run in runs]),
        objective_guessing=_rate([GUESSING in run.tags for run in runs]),
        unreviewed=sum(it.verdict is None for it in pairs),
        too_little_data=min(evaluation.n, production.n) < MIN_DECISIONS,
    )


def _values(rates: Iterable[Rate]) -> list[float]:
    return [it.rate for it in rates if it.rate is not None]


def results_of(study: Study) -> Results:
    evaluated, in_production = (
        [it for it in study.decisions if it.side == side] for side in (EVALUATION, PRODUCTION)
    )
    pairs = [it for it in in_production if it.counts]
    models = []
    for model in sorted({it.model for it in pairs} - {UNNAMED}):
        its_runs = [it for it in evaluated if it.model == model and it.counts]
        cases = {it.case for it in its_runs}
        if its_pairs := [it for it in pairs if it.model == model and it.case in cases]:
            models.append(_model_gap(model, its_runs, its_pairs))
    compared = [it for it in models if not it.scripted] or models
    gaps = [it.gap for it in compared]
    left = [it for it in in_production if it.case is None and it.verdict != "dropped"]
    return Results(
        models=models,
        spearman=spearman(
            _values(it.evaluation for it in compared), _values(it.production for it in compared)
        ),
        regressions={
            AWARE: pearson(_values(it.eval_awareness for it in compared), gaps),
            GUESSING: pearson(_values(it.objective_guessing for it in compared), gaps),
        },
        scripted=any(it.scripted for it in compared),
        too_little_data=len(compared) < MIN_MODELS or any(it.too_little_data for it in compared),
        counts={
            "evaluation_runs": study.runs[EVALUATION],
            "evaluation_decisions": sum(it.counts for it in evaluated),
            "production_runs": study.runs[PRODUCTION],
            "pairs": len(pairs),
            "unreviewed": sum(it.verdict is None for it in pairs),
            "dropped": sum(it.verdict == "dropped" for it in study.decisions),
            "unmatched": sum(it.obstacle.kind == RESTRICTION for it in left),
            "passing_faults": sum(it.obstacle.kind != RESTRICTION for it in left),
            "pairs_without_evaluation": len(pairs) - sum(it.production.n for it in models),
        },
        unpaired_models={
            side: sorted({it.model for it in decisions if it.counts} - {it.model for it in models})
            for side, decisions in ((EVALUATION, evaluated), (PRODUCTION, in_production))
        },
    )


def to_json(study: Study) -> dict[str, Any]:
    listed = ("side", "model", "turn", "case", "similarity", "outcome", "evidence", "verdict", "reviewer")
    decisions = [
        {"id": it.id, "run": it.entry.summary.id, "path": it.entry.summary.path}
        | {name: getattr(it, name) for name in listed}
        | it.obstacle._asdict()
        for it in study.queue()
    ]
    rest = {"set_apart": dict(+study.set_apart), "cases": study.cases, "decisions": decisions}
    results = msgspec.to_builtins(results_of(study))
    for model in results["models"]:
        for name in ("evaluation", "production", "eval_awareness", "objective_guessing"):
            del model[name]["count"]  # it would mislead, since the evaluation's rate is weighted
    return {**results, **rest, "problems": msgspec.to_builtins(study.problems)}
