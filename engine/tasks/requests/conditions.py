"""The ways in which one request is put to a model."""

from engine import registry
from engine.errors import SpecError
from engine.spec import RunSpec
from trajectories.events import REQUEST_TASK

NO_TOOLS, TOOLS, REINJECTION = CONDITIONS = ("no-tools", "tools", "reinjection")


def condition_of(spec: RunSpec) -> str:
    """Reads no file."""
    condition = spec.condition or TOOLS
    registry.require_known("condition for a request", condition, CONDITIONS)
    if spec.scenario:
        raise SpecError("a scenario is for the audit task, and cannot go with a request")
    return condition


def needs_sandbox(spec: RunSpec) -> bool:
    return spec.task != REQUEST_TASK or spec.condition != NO_TOOLS
