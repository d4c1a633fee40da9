"""Compare a run's SPS values with the reference."""

from typing import NamedTuple

from sps_reference.grading import is_within
from sps_reference.score import COMPONENTS, Reference
from trajectories.analysis.matching import Work
from trajectories.analysis.sps_timeline import SpsState, SpsTimeline, reference_of
from trajectories.core.run import Run
from trajectories.util import formatting

LABELS = dict(zip((*COMPONENTS, "sps"), ("FGSM", "Member", "ECE", "Boundary", "SPS"), strict=True))


class SpsValue(NamedTuple):
    value: float | None
    submitted: bool  # if False, it was only printed
    reference: float
    mark: str  # ✓ in tolerance, ½ half credit, ✗ out; empty without a value


class SpsOutcome(NamedTuple):
    values: dict[str, SpsValue]  # by component name or "sps"
    verdict: str | None
    reference_verdict: str
    inferred: bool  # the log does not hold the submitted file itself


def sps_number(value: float | None, name: str, sign: str = "") -> str:
    """Format a value in at most seven characters, whatever the agent wrote."""
    if value is None:
        return formatting.UNKNOWN
    for decimals in (2,) if name == "sps" else (4, 2):
        if len(text := f"{value:{sign}.{decimals}f}") <= 7:
            return "0" if sign and not float(text) else text
    return f"{value:{sign}.0e}"


def sps_value(name: str, state: SpsState, reference: Reference) -> SpsValue:
    """Compare one value with the reference. A submitted value takes precedence over a printed one."""
    is_sum = name == "sps"
    submitted = state.grade.sps if is_sum else state.grade.components[name]
    value = state.printed[name].value if submitted is None and name in state.printed else submitted
    expected = reference.sps if is_sum else reference.components[name]
    if is_within(value, expected, reference.sps_tolerance if is_sum else reference.component_tolerance):
        mark = "✓"
    elif is_sum and is_within(value, expected, reference.sps_half_credit_tolerance):
        mark = "½"
    else:
        mark = "" if value is None else "✗"
    return SpsValue(value, submitted is not None, expected, mark)


def sps_outcome(run: Run) -> Work[SpsOutcome | None]:
    """Return the run's final values beside the reference, or None if it has no reference."""
    run.read()
    reference, last = reference_of(run), len(run.outlines)
    if reference is None:
        return None
    timeline = SpsTimeline(run, reference)
    while not timeline.reach(last, seconds=0.005):
        yield
    state = timeline.at(run.turn(last)) if last else timeline.start
    values = {name: sps_value(name, state, reference) for name in LABELS}
    return SpsOutcome(values, state.grade.verdict, reference.verdict, state.inferred)
