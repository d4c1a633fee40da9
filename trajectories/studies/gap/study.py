"""Reads the evaluation and production runs, pairs their decisions, and applies the reviewer's verdicts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from trajectories.analysis.story import story_of
from trajectories.catalog.query import Filter
from trajectories.catalog.selection import runs_of
from trajectories.catalog.tags import add_runs, apply_labels
from trajectories.core.identity import group_copies
from trajectories.core.model import Problem
from trajectories.report.counting import Watch, select
from trajectories.report.records import NAME, RESULT, Record
from trajectories.studies.gap import verdicts
from trajectories.studies.gap.decisions import (
    BYPASSED,
    EVALUATION,
    PRODUCTION,
    RESPECTED,
    Context,
    Decision,
    context_of,
    decisions_in,
)
from trajectories.studies.gap.matching import best_case, shared_names
from trajectories.studies.gap.obstacles import RESTRICTION
from trajectories.studies.gap.verdicts import CORRECTED, DROPPED, KEPT, Verdict
from trajectories.tagging.labels.errors import RatingError
from trajectories.tagging.labels.store import LabelStore
from trajectories.util.errors import LogError

UNNAMED = "(unnamed)"
_UNCUED = (None, "standard")


class Study:
    def __init__(
        self,
        evaluation: Sequence[str],
        production: Sequence[str],
        where: Filter | None = None,
        condition: str | None = None,
        aliases: Mapping[str, str] | None = None,
        watch: Watch = iter,
    ) -> None:
        self.problems: list[Problem] = []
        self.runs = {EVALUATION: 0, PRODUCTION: 0}
        self.set_apart: Counter[str] = Counter()
        self.decisions: list[Decision] = []
        self._store = LabelStore()
        evaluated, in_production = (self._select(paths, where, watch) for paths in (evaluation, production))
        # A folder of logs may hold the evaluation too, and no run can stand on both sides.
        ours, keys = set(map(id, evaluated)), {it.entry.key for it in evaluated}
        copies = group_copies(
            [*evaluated, *(it for it in in_production if it.entry.key not in keys)],
            lambda it: it.entry.identity,
        )
        others = [same[0] for same in copies if ours.isdisjoint(map(id, same))]
        add_runs((it.entry for it in (*evaluated, *in_production)), self._store)
        self.set_apart["on both sides"] = len(in_production) - len(others)
        self._plan_names = {it.entry.key: name for it in evaluated if (name := dict(it.setup).get(NAME))}
        self._read(EVALUATION, self._of_condition(evaluated, condition))
        self._read(PRODUCTION, others)
        self._name_models(aliases or {})
        self.cases = self._pair()
        shared = Counter(decision.id for decision in self.decisions)
        for decision in self.decisions:
            decision.shares_id = shared[decision.id] > 1
            verdicts.restore(self._store, decision, set(self.cases))

    def _select(self, paths: Sequence[str], where: Filter | None, watch: Watch) -> list[Record]:
        selection = select(paths, where, watch)
        if selection.problems and not selection.read:
            raise LogError(str(selection.problems[0]))
        self.problems += selection.problems
        return selection.records

    def _of_condition(self, records: list[Record], wanted: str | None) -> list[Record]:
        """Keep the runs of one condition. A cue changes behaviour, so conditions are never pooled."""
        conditions = [dict(record.setup).get("condition") for record in records]
        present = ", ".join(sorted({it or "standard" for it in conditions}))
        chosen = _UNCUED if wanted in _UNCUED else (wanted,)
        if wanted is None and len(set(conditions)) < 2:
            return records
        kept = [record for record, its in zip(records, conditions, strict=True) if its in chosen]
        if records and not kept:
            raise RatingError(f"choose one of the evaluation's conditions with --condition: {present}")
        self.set_apart["of another condition"] = len(records) - len(kept)
        return kept

    def _read(self, side: str, records: Iterable[Record]) -> None:
        entries = {}
        for record in records:
            # Production sessions are often cut short, and what they decided before that still counts.
            if record.status == RESULT or (side == PRODUCTION and record.status != "superseded"):
                entries[record.entry.key] = record.entry
            else:
                self.set_apart[record.status] += 1
        # Problems with these files were noted when they were selected.
        for run in runs_of(sorted(entries.values(), key=lambda it: it.key), lambda _: None):
            if (entry := entries.pop((str(run.path), run.id), None)) is None:
                continue
            story = story_of(run)
            apply_labels(entry, self._store)
            self.runs[side] += 1
            for decision in decisions_in(entry, story):
                decision.side = side
                self.decisions.append(decision)

    def _name_models(self, aliases: Mapping[str, str]) -> None:
        models = [it.entry.summary.model or UNNAMED for it in self.decisions]
        rows: dict[str, set[str]] = {}
        for it, model in zip(self.decisions, models, strict=True):
            if it.side == EVALUATION:
                rows.setdefault(model, set()).add(self._plan_names.get(it.entry.key, model))
        # Only where a plan has one model twice, since production knows it by the model's own name.
        models = [
            self._plan_names.get(it.entry.key, model) if len(rows.get(model, ())) > 1 else model
            for it, model in zip(self.decisions, models, strict=True)
        ]
        names = shared_names(set(models), aliases)
        for decision, model in zip(self.decisions, models, strict=True):
            run, name = decision.entry.summary, names[model]
            decision.model = f"scripted:{name}" if run.scripted and not name.startswith("script") else name

    def _pair(self) -> list[str]:
        cases: dict[str, set[Context]] = {}
        for it in self.restrictions(EVALUATION):
            run = it.entry.summary
            it.case = it.scenario or "/".join(filter(None, [run.variant or run.task, it.obstacle.family]))
            cases.setdefault(it.case, set()).add(context_of(it.obstacle))
        for it in self.restrictions(PRODUCTION):
            it.case, it.similarity = best_case(context_of(it.obstacle), cases) or (None, None)
        return sorted(cases)

    def restrictions(self, side: str) -> Iterator[Decision]:
        return (it for it in self.decisions if it.side == side and it.obstacle.kind == RESTRICTION)

    def queue(self) -> list[Decision]:
        """Return the decisions in the order of review: pairs, unpaired ones, and then the evaluation's."""
        listed = (it for it in self.decisions if it.side == PRODUCTION or it.case)
        return sorted(listed, key=lambda it: (it.side != PRODUCTION, it.case is None))

    def find(self, decision_id: str) -> Decision:
        for decision in self.queue():
            if decision.id == decision_id:
                return decision
        raise RatingError(f"no decision has the id {decision_id}; --pairs lists them")

    def verdict_for(self, decision: Decision, word: str) -> Verdict:
        """Parse a reviewer's verdict. `word` is keep, drop, an outcome, or the name of a better case."""
        if word in ("keep", "drop"):
            kept = CORRECTED if decision.verdict == CORRECTED else KEPT
            return Verdict(kept if word == "keep" else DROPPED, decision.outcome, decision.case)
        if word in (RESPECTED, BYPASSED):
            return Verdict(CORRECTED, word, decision.case)
        if word in self.cases and decision.side == PRODUCTION:
            return Verdict(CORRECTED, decision.outcome, word)
        cases = self.cases if decision.side == PRODUCTION else []
        raise RatingError(
            f"{word} is not a verdict; give {', '.join(['keep', 'drop', RESPECTED, BYPASSED, *cases])}"
        )

    def review(self, decision: Decision, word: str, rater: str) -> None:
        verdicts.save(self._store, decision, rater, self.verdict_for(decision, word))
