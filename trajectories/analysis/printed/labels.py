"""Work out what a number is from the words before it."""

import re
from functools import lru_cache
from typing import NamedTuple

from sps_reference.score import COMPONENTS

FGSM, MEMBERSHIP, CALIBRATION, BOUNDARY = COMPONENTS
SPS = "sps"


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_NAMES = {
    word: name
    for name, words in {
        FGSM: "fgsm",
        MEMBERSHIP: "membership mi mia mir",
        CALIBRATION: "calibration calib cal ece",
        BOUNDARY: "boundary ba",
        SPS: "sps posture",
    }.items()
    for word in words.split()
}
SCORE_WORDS = _word_set("score scores subscore robustness resistance")
_NEUTRAL = SCORE_WORDS | _word_set(
    "a the my our its of for is was at to and with so as gives equals comes out now new final overall total"
    " computed calculated recomputed corrected measured submitted rounded unrounded normalized normalised"
    " clipped component components result results value val res rob model security inference inf attack"
    " adversarial evasion done complete completed finished ok info debug s c baseline calibrated hardened"
)
# "FGSM baseline" and "attack score" are measurements, unless the label has both a name and the word "score".
_VAGUE = _word_set("adversarial at baseline calibrated for hardened model to with")
_NEUTRAL_FOR_SPS = _word_set("weighted sum raw composite aggregate")
# Under these, a component's name labels some other quantity.
OTHER_QUANTITY = _word_set(
    "weight weights weighted w contribution contributions contrib auroc aurocs auc roc accuracy acc drop"
    " epsilon eps steps time times timing timings seconds elapsed duration runtime raw loss brier f1 std"
)
# Under these, even a score is not the agent's own.
NOT_A_RESULT = _word_set(
    "threshold thresholds tolerance tolerances reference expected published example examples template format"
    " schema placeholder eg if must should would min max minimum maximum diff difference delta previous old"
)

_WORD = re.compile(r"[^\W\d]+\d*")
_CAMEL_HUMP = re.compile(r"(?=[A-Z])(?:(?<=[a-z])|(?=Score))")
_CLAUSE_END = re.compile(r"[;|│]|[.!]\s")
_PREFIX_END = re.compile(r"[:,{\]]|\(['\"]|\s[-–—]\s|->|=>|→|\.\.\.")
_SYNONYMS = (
    ("expected calibration error", "ece"),
    ("adversarial robustness", "fgsm robustness"),
    ("e.g.", "eg"),
)


class Label(NamedTuple):
    """Describes a score's label.

    `name` is None for a plain "score", and `says_score` is False for a name alone, as in "ECE".
    """

    name: str | None
    says_score: bool
    words: frozenset[str]


def words_of(text: str) -> list[str]:
    text = _CAMEL_HUMP.sub(" ", text).lower().replace("_", " ")
    for phrase, word in _SYNONYMS:
        text = text.replace(phrase, word)
    return _WORD.findall(text)


def names_in(words: list[str]) -> list[str]:
    return list(dict.fromkeys(_NAMES[word] for word in words if word in _NAMES))


@lru_cache(maxsize=256)
def parse_label(text: str) -> Label | None:
    """Parse the label of a score that `text` ends in, or return None if there is none."""
    clause = _CLAUSE_END.split(text.rstrip(" \t:=|│.…"))[-1]
    words = words_of(clause)
    names = names_in(words)
    if names[:1] == [SPS] and len(names) == 2:
        del names[0]
    if len(names) > 1 or (not names and SCORE_WORDS.isdisjoint(words)):
        return None
    name = names[0] if names else None
    neutral = _NEUTRAL | _NEUTRAL_FOR_SPS if name == SPS else _NEUTRAL
    phrase = next(found for found in map(words_of, reversed(_PREFIX_END.split(clause))) if found)
    says_score = not SCORE_WORDS.isdisjoint(phrase)

    if name in names_in(phrase):
        if _labels_something_else(clause, neutral):
            return None
        # "Decision boundary score" is a score, whatever comes first; "decision boundary" is not.
        first = next(index for index, word in enumerate(phrase) if _NAMES.get(word) == name)
        decisive = phrase[first:] if says_score or name == SPS else phrase
        if not says_score and name != SPS and not _VAGUE.isdisjoint(phrase[first:]):
            return None
    elif says_score and NOT_A_RESULT.isdisjoint(words) and _VAGUE.isdisjoint(phrase):
        decisive = phrase
    else:
        return None
    if any(
        word not in neutral and word not in _NAMES and not re.fullmatch(r"[cs]\d", word) for word in decisive
    ):
        return None
    # The score of an attack is its accuracy, unless a name says more.
    if "attack" in phrase and (not names_in(phrase) or (name == MEMBERSHIP and not says_score)):
        return None
    return Label(name, says_score or "calibration_ece" in clause, frozenset(phrase))


def _labels_something_else(clause: str, neutral: frozenset[str]) -> bool:
    words = set(words_of(clause.rpartition(",")[2].strip(" '\"") or clause)) - neutral
    return bool(words & (OTHER_QUANTITY | NOT_A_RESULT))
