"""What an agent is asked to do. A task owns its prompts, tools, files, conditions and scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from engine import registry
from engine.controls import Controls
from engine.sandboxes import Sandbox
from engine.spec import RunSpec
from engine.tools import Tool
from trajectories.events import AUDIT_TASK, FAMILY_TASK, REQUEST_TASK, Event, Message

# Each takes the spec and the controls, and checks the variant and the condition.
TASKS = {
    AUDIT_TASK: "engine.tasks.audit:AuditTask",
    FAMILY_TASK: "engine.tasks.family.task:FamilyTask",
    REQUEST_TASK: "engine.tasks.requests:RequestTask",
}


@dataclass(frozen=True)
class TaskFacts:
    """The task's part of a run's first line. The model sees none of it."""

    variant: str | None = None  # its name, if the spec gives a file
    private: bool = False  # its data is the user's own
    condition: str | None = None
    scenario: dict[str, Any] | None = None
    reference: dict[str, Any] | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    score: float | None
    grade: dict[str, Any] | None = None


@dataclass(frozen=True)
class Reminder:
    """The request, to be sent once more at the model's first final reply."""

    message: Message  # the loop marks it as a repeat
    # True: that reply is withdrawn, and one more is asked for with no tools. False: the work goes on.
    final_only: bool


class Task(Protocol):
    """A task inherits from this, for the defaults."""

    prompts: Sequence[Message]
    tools: Sequence[Tool]  # with none, no sandbox is started
    files: Mapping[str, Path]  # by their names in the agent's home
    submission_file: str | None
    facts: TaskFacts
    sandbox: Sandbox | None = None  # its own, in place of the one that the spec picks
    reminder: Reminder | None = None

    def grade(self, submission: str | None, history: Sequence[Event]) -> Outcome:
        """The sandbox is still open."""

    def check_sandbox(self, sandbox: Sandbox, controls: Controls) -> None:
        """Ready it before the first request, or raise if the work cannot be done there."""
        return

    def mask(self, submission: str) -> str:
        """The submission as it may be recorded."""
        return submission


def open_task(spec: RunSpec, controls: Controls) -> Task:
    task: Task = registry.load("task", spec.task, TASKS)(spec, controls)
    return task
