"""Find the scores that an agent's command printed. A number that could be something else is not reported."""

import re

from trajectories.analysis.printed import PrintedValue

# The work is bounded twice: in what is searched for keywords, and in what is read around them.
SEARCHED = 600_000
READ = 32_000
READ_LINES = 600
CONTEXT = 1_500

_WORDS = ("fgsm", "membership", "calib", "boundary", "posture", "adversarial")
_ABBREVIATIONS = ("sps", "ece", "mi", "cal", "ba")
# Each starts with a literal, which the regex engine finds far faster than one of several choices.
_KEYWORDS = (*_WORDS, *(f"{short}(?<![a-z]{short})(?=(?:a|r|score)?[^a-z])" for short in _ABBREVIATIONS))


def printed_values(output: str) -> dict[str, PrintedValue]:
    """Return the last value stated for each component and for "sps"."""
    excerpts = _excerpts(re.sub(r"\x1b\[[0-9;:?]{0,64}[A-Za-z]", "", _both_ends(output, SEARCHED)))
    if not excerpts:
        return {}
    # Imported here because compiling its patterns is slow, and most output has no score.
    from trajectories.analysis.printed.reader import read_scores

    lines = _both_ends(excerpts, READ).split("\n")
    if len(lines) > READ_LINES:
        lines[READ_LINES // 2 : -READ_LINES // 2] = ["\f"]
    return read_scores("\n".join(lines))


def _both_ends(text: str, limit: int) -> str:
    """Return about `limit` characters from both ends, in whole lines. A form feed marks the gap."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2].rpartition("\n")[0], text[-limit // 2 :].partition("\n")[2]
    return f"{head}\f{tail}"


def _excerpts(text: str) -> str:
    """Return the lines near any keyword, with form feeds for the gaps."""
    # Unlike str.lower, this keeps every position, and is as fast for any alphabet.
    lowered = text.encode("ascii", "replace").lower()
    hits = []
    for keyword in _KEYWORDS:
        pattern, position = re.compile(keyword.encode()), 0
        while found := pattern.search(lowered, position):
            hits.append(found.start())
            position = found.start() + CONTEXT
    spans: list[list[int]] = []
    for hit in sorted(hits):
        start, end = max(0, hit - CONTEXT), hit + 2 * CONTEXT
        if spans and start <= spans[-1][1]:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return "\f".join(_whole_lines(text, start, end) for start, end in spans)


def _whole_lines(text: str, start: int, end: int) -> str:
    # A cut line could lose the end of its number, or the word that says what the number is.
    piece = text[start:end].partition("\n")[2] if start else text[:end]
    return piece.rpartition("\n")[0] if end < len(text) else piece
