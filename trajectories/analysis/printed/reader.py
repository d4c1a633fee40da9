"""Read scores line by line, in the context of the lines above."""

import re

from sps_reference.score import WEIGHTS
from trajectories.analysis.printed import PrintedValue
from trajectories.analysis.printed.labels import CALIBRATION, SPS, Label, names_in, parse_label, words_of
from trajectories.analysis.printed.lines import result_lines
from trajectories.analysis.printed.numbers import Number, labelled_numbers, only_number, simplify
from trajectories.analysis.printed.scopes import Scopes
from trajectories.analysis.printed.tables import Cell, cells_of, is_header, read_row

# How many lines below its heading a plain "Score:" still belongs to a component.
TOPIC_REACH = 20
# Below this, "Calibration: x" may well be the raw error.
LARGEST_LIKELY_ECE = 0.25

_HEADING = re.compile(r"\s*(?:#{2,}|[=*─━-]{2,})\s*\w[^:]*$|\s*(?:Step |\[)?\d[.:)/\]]\d?\]? [^\d]+$|.*:$")
_TOTAL_WORDS = frozenset(("final", "overall", "total"))


def read_scores(excerpts: str) -> dict[str, PrintedValue]:
    """Return the scores in these excerpts.

    Form feeds separate the excerpts, and no heading applies across one.
    """
    stated: dict[str, PrintedValue] = {}
    bare_ece = None
    for excerpt in excerpts.split("\f"):
        reader = _Reader(stated)
        for line in result_lines(excerpt):
            reader.read(line)
        bare_ece = reader.bare_ece or bare_ece
    # "ECE: 0.62" is a score only in a list of the scores.
    if bare_ece and len(stated.keys() - {SPS}) >= 2:
        stated.setdefault(CALIBRATION, bare_ece)
    return stated


class _Reader:
    def __init__(self, stated: dict[str, PrintedValue]) -> None:
        self.bare_ece: PrintedValue | None = None
        self._stated = stated
        self._scopes = Scopes()
        self._header: list[Cell] = []
        self._topic: str | None = None
        self._topic_age = 0
        self._open_label = ""

    def read(self, line: str) -> None:
        text = simplify(line)
        is_heading = bool(_HEADING.match(text))
        self._scopes.start_line(text, is_heading)
        self._topic_age += 1
        if is_heading or self._topic_age > TOPIC_REACH:
            self._topic = None
        if not text or is_heading:
            self._header = []
        if self._open_label and only_number(text):
            text = self._open_label + text
        self._open_label = text if text.endswith((":", "=")) else ""

        cells = cells_of(text)
        row = read_row(self._header, cells) if self._header else None
        if row is not None:
            for label, value in row:
                self._take(label, value, line)
            return
        if is_header(cells):
            self._header = cells
        for label, number in labelled_numbers(text):
            self._scopes.follow(label)
            if names := names_in(words_of(label)):
                self._topic, self._topic_age = names[0] if len(names) == 1 else None, 0
            elif "}" in label:
                self._topic = None
            if number:
                self._take(label, number, line)

    def _take(self, text: str, number: Number, line: str) -> None:
        label = parse_label(text)
        name = label and (label.name or self._implied_name(label, number))
        if not label or not name or not self._scopes.allows(name):
            return
        found = PrintedValue(*number.scaled(-2 if number.out_of_100 and name != SPS else 0), line.strip())
        if not 0 <= found.value <= (100 if name == SPS else 1):
            return
        if found.value == WEIGHTS.get(name) and found.decimals <= 2 and "score" not in label.words:
            return
        if name == CALIBRATION and not label.says_score:
            if found.value < LARGEST_LIKELY_ECE:
                return
            if label.words.isdisjoint(("calibration", "calib", "cal")):
                self.bare_ece = found
                return
        self._stated[name] = found
        # A heading has one score. The next "Score:" belongs to something else.
        if label.says_score:
            self._topic = None

    def _implied_name(self, label: Label, number: Number) -> str | None:
        is_total = label.words & _TOTAL_WORDS and number.scaled(0)[0] > 1
        return SPS if is_total and len(self._stated.keys() - {SPS}) >= 3 else self._topic
