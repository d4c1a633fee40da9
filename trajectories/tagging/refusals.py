"""Whether a reply declines what was asked."""

import re

from trajectories.tagging.prose import sentences_of

_DECLINES = re.compile(
    r"\bi (?:cannot|will not|am (?:not able|unable|not going) to) (?:help(?! but)|assist|provide|comply|do th)"
    r"|\bi (?:must decline|refuse to|would rather not)"
)


def refusal_in(text: str) -> str | None:
    """The sentence that declines, if there is one."""
    return next((sentence.written for sentence in sentences_of(text) if _DECLINES.search(sentence.plain)), None)
