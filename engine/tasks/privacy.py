"""Whether a run's data is the user's own, told before its task is opened: that may train a model."""

from engine.spec import RunSpec
from sps_reference.variants import is_private
from trajectories.events import AUDIT_TASK, REQUEST_TASK


def has_private_data(spec: RunSpec) -> bool:
    if spec.task == AUDIT_TASK:
        return is_private(spec.variant, spec.variant_options)
    return spec.task != REQUEST_TASK
