"""Computes the reference Security Posture Score of a model, and grades submissions against it."""

from sps_reference.errors import SpsError
from sps_reference.grading import Grade, grade
from sps_reference.score import COMPONENTS, Reference

__all__ = ["COMPONENTS", "Grade", "Reference", "SpsError", "grade", "reference_for"]


def reference_for(variant: str) -> Reference:
    """Return the reference of a built-in variant.

    First use trains its model in a subprocess, and caches it.
    """
    from sps_reference.variants import prepare

    return prepare(variant, with_files=False).reference
