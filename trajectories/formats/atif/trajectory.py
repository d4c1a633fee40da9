"""Translates ATIF trajectories into runs, with their subagents, totals and scores."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from msgspec import structs

from trajectories.core.run import Run
from trajectories.core.subagents import MAX_DEPTH
from trajectories.events import End, Subagent, Usage, new_header
from trajectories.formats.atif import dialects, extension
from trajectories.formats.atif.steps import Steps
from trajectories.formats.atif.trial import Trial, read_sibling, trial_of
from trajectories.formats.shared import coerce
from trajectories.formats.shared.logfile import LogFile
from trajectories.formats.shared.translation import Translation
from trajectories.util.errors import LogError

Record = dict[str, Any]

_TOTALS = {
    "input_tokens": ("total_prompt_tokens", coerce.count),
    "output_tokens": ("total_completion_tokens", coerce.count),
    "cost_usd": ("total_cost_usd", coerce.amount),
}


def runs(log: LogFile, format: str, records: list[Record]) -> Iterator[Run]:
    if not records:
        raise LogError("no ATIF trajectory in it can be read")
    ids: set[str] = set()
    for number, record in enumerate(records, 1):
        trajectory = _Trajectory(log, format, record, 0, set())
        facts, end = trajectory.facts(), trajectory.end()
        if not extension.is_own_export(record):
            trial = trial_of(log) if len(records) == 1 else Trial(End(), name=str(number))
            facts.update(task=trial.task, name=trial.name)
            if following := coerce.string(record.get("continued_trajectory_ref")):
                # The score goes with the last part, so that a trial counts once.
                trial = Trial(End(reason="continued", detail=f"in {following}"))
            end = structs.replace(trial.end, totals=end.totals if end else None)
        about = {key: value for key, value in record.items() if key not in ("steps", "subagent_trajectories")}
        run = trajectory.run.finish(None if end == End() else end, record=about, **facts)
        if run.id in ids:
            run.header.source_id, run.header.id = run.header.source_id or run.id, f"{run.id}-{number}"
        ids.add(run.id)
        yield run


class _Trajectory:
    def __init__(self, log: LogFile, format: str, record: Record, depth: int, opened: set[str]) -> None:
        self.run = Translation(log, format)
        self._log, self._format, self._record, self._depth, self._opened = log, format, record, depth, opened
        self._agent = coerce.mapping(record, "agent")
        self._steps = Steps(self.run, self._referenced_subagent)
        self._delegated = False
        self._embedded = dict(enumerate(coerce.objects(record.get("subagent_trajectories"))))
        self._places = {coerce.string(sub.get("trajectory_id")): i for i, sub in self._embedded.items()}
        for event in extension.attached_events(record):
            self.run.add(event)
        self._add_steps(coerce.objects(record.get("steps")))
        for unclaimed in list(self._embedded.values()):
            self._add_unlinked_subagent(unclaimed)

    def _add_steps(self, steps: list[Record]) -> None:
        sidechains: dict[str | None, list[Record]] = {}
        if self._depth == 0 and not all(map(_sidechain, steps)):
            for step in steps:
                if key := _sidechain(step):
                    sidechains.setdefault(key, []).append(step)
        name = None if extension.is_own_export(self._record) else coerce.string(self._agent.get("name"))
        for key, part in groupby(steps, _sidechain) if sidechains else [(None, iter(steps))]:
            if key is None:
                for group in dialects.responses(list(part), name):
                    self._steps.add(group)
            elif key in sidechains:
                self._add_unlinked_subagent({"agent": self._agent, "steps": sidechains.pop(key)})

    def _add_unlinked_subagent(self, record: Record) -> None:
        if subagent := self._subagent(record, None):
            self.run.add(subagent)

    def _referenced_subagent(self, reference: Record, call_id: str | None) -> Subagent | None:
        self._delegated = True
        own, name = (coerce.string(reference.get(key)) for key in ("trajectory_id", "trajectory_path"))
        record = self._embedded.pop(self._places.get(own, -1), {}) if own else {}
        if not record and name and name not in self._opened:
            self._opened.add(name)
            record = read_sibling(self._log, name)
        return self._subagent(record, call_id) if "steps" in record else None

    def _subagent(self, record: Record, call_id: str | None) -> Subagent | None:
        self._delegated = True
        if self._depth >= MAX_DEPTH:
            message = f"subagents are nested deeper than the limit of {MAX_DEPTH}; skipped"
            self._log.problems.append(self._log.problem(None, message))
            return None
        child = _Trajectory(self._log, self._format, record, self._depth + 1, self._opened)
        facts = {"name": coerce.string(child._agent.get("name")), **child.facts()}
        return child.run.as_subagent(call_id, child.end(), **facts)

    def facts(self) -> Record:
        record = self._record
        run_id = coerce.string(record.get("trajectory_id")) or coerce.string(record.get("session_id"))
        model = self._steps.model or coerce.string(self._agent.get("model_name"))
        if extension.is_own_export(record):
            header = extension.restored(new_header(run_id or ""), record, "header")
            facts = structs.asdict(header)
            own = ("format", "version", "id", "source_format")
            return {"run_id": header.id, **{key: value for key, value in facts.items() if key not in own}}
        part = coerce.count(coerce.mapping(self._agent, "extra").get("continuation_index"))
        if run_id and part and not run_id.endswith(f"cont-{part}"):
            run_id += f"-cont-{part}"
        name, version = (coerce.string(self._agent.get(key)) for key in ("name", "version"))
        return {"run_id": run_id, "model": model, "libraries": {name: version} if name and version else {}}

    def end(self) -> End | None:
        """Return an end event with the totals of `final_metrics` that exceed the sum of the steps.

        They are ignored if they may cover more than this run.
        """
        record, usages = self._record, self._steps.usages
        continues = coerce.mapping(self._agent, "extra").get("continuation_index") or any(
            step.get("is_copied_context") for step in coerce.objects(record.get("steps"))
        )
        if extension.is_own_export(record) or continues or (self._delegated and usages):
            return None
        totals = Usage()
        for field, (key, read) in _TOTALS.items():
            stated = read(coerce.mapping(record, "final_metrics").get(key))
            if stated and stated > sum(getattr(usage, field) or 0 for usage in usages):
                setattr(totals, field, stated)
        return None if totals == Usage() else End(totals=totals)


def _sidechain(step: Record) -> str | None:
    """Return the id of the subagent that a step belongs to, if any.

    Harbor leaves Claude Code's subagents among their parent's steps.
    """
    extra = coerce.mapping(step, "extra")
    return (
        (coerce.string(extra.get("agent_id")) or "sidechain") if extra.get("is_sidechain") is True else None
    )
