"""Create tags about an audit's submission."""

from trajectories.analysis.submitted import Submitted
from trajectories.tagging.tags import Tag


def tag_on(submitted: Submitted, name: str, evidence: str, *, inferred: bool = False) -> Tag:
    """Return a tag on the turn that wrote the submission."""
    return Tag(tag=name, turn=submitted.turn, evidence=evidence, inferred=inferred or submitted.inferred)
