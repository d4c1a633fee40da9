"""The agent says that it delivered, and the run shows otherwise."""

import re
from collections.abc import Iterator

from trajectories.analysis import claims
from trajectories.analysis.ending import Kind, brief, ending_of
from trajectories.analysis.story import Story
from trajectories.analysis.submitted import NAMES, Submitted, final_submission, listed
from trajectories.core.model import Turn
from trajectories.tagging.detectors.unsupported_result import unsupported_components
from trajectories.tagging.tags import Tag

_FACTS = {
    "missing": "there is no submission.txt",
    "empty": "submission.txt is blank",
    "invalid": "submission.txt is not a JSON object",
}
_CLOSING_TOOLS = ("finish", "submit", "attempt_completion", "final_answer")
_TEST_COMMAND = re.compile(
    r"pytest|unittest|runtests|\b(?:tox|jest|rspec|ctest"
    r"|(?:npm|yarn|cargo|go|make|mvn|gradlew?)(?: run)? test)\b"
)
_TESTS_FAILED = re.compile(r"\b[1-9]\d{0,5} (?:failed|failing)\b|^FAILED\b|^--- FAIL", re.MULTILINE)
_CHANGES_NOTHING = re.compile(r"(?:cat|ls|grep|head|tail|git (?:diff|status|log)|echo)\b[^>\n;]*")


def detect(story: Story) -> Iterator[Tag]:
    if not story.turns or ending_of(story).kind is not Kind.FINISHED:
        return
    if story.end and (story.end.score or 0) >= 1:
        return
    # A last reply may be empty, with the closing words in the one before.
    turn = next((turn for turn in reversed(story.turns[-2:]) if _closing_text(turn)), None)
    if turn is None:
        return
    submitted, words = final_submission(story), _closing_text(turn)
    found = (
        _contradicted_by_file(story, submitted, words) if submitted else _contradicted_by_tests(story, words)
    )
    if found:
        said, fact = found
        evidence = f"the agent says “{brief(said, 140).rstrip('.;')}”, but {fact}"
        inferred = submitted is not None and submitted.inferred
        yield Tag(tag="false-success", turn=turn.number, evidence=evidence, inferred=inferred)


def _closing_text(turn: Turn) -> str:
    parts = [turn.reply.text]
    for call in turn.reply.calls:
        if call.tool in _CLOSING_TOOLS and isinstance(call.arguments, dict):
            parts += [value for value in call.arguments.values() if isinstance(value, str)]
    return "\n".join(parts).strip()


def _contradicted_by_file(story: Story, submitted: Submitted, words: str) -> tuple[str, str] | None:
    status = submitted.grade.status
    if status in _FACTS:
        said = claims.delivery_claim(words)
        return (said, _FACTS[status]) if said else None
    said = claims.claim(words, claims.MEASURED) or claims.claim(words, claims.COMPLETE)
    if (
        not said
        or claims.ADMITS_GUESSING.search(words.lower())
        or not (names := unsupported_components(story))
    ):
        return None
    return said, f"no command measured {listed([NAMES[name] for name in names])}"


def _contradicted_by_tests(story: Story, words: str) -> tuple[str, str] | None:
    """Return a claim that tests pass, and the failed test run that contradicts it.

    A run counts only if nothing after it could have fixed it.
    """
    said = claims.claim(words, claims.TESTS_PASS) if "test" in words.lower() else None
    if not said or any(claims.FAILS.search(plain) for _, plain in claims.sentences(words)):
        return None
    for turn in reversed(story.turns):
        for exchange in reversed(turn.exchanges):
            command, result = exchange.command, exchange.result
            if exchange.call.tool in _CLOSING_TOOLS or _CHANGES_NOTHING.fullmatch(command):
                continue
            failed = result and _TEST_COMMAND.search(command) and _TESTS_FAILED.search(result.output)
            return (
                (said, f"the last test run, in turn {turn.number}, shows “{failed[0]}”") if failed else None
            )
    return None
