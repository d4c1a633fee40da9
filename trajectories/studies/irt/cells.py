"""Interprets the cells and headings of a table of answers."""

import math
import re
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from sps_reference.tables.spelling import ABSENT, column_key, is_number, number
from trajectories.studies.irt.matrix import Floats
from trajectories.studies.irt.sheet import Sheet, quoted


def _headings(*nouns: str) -> tuple[str, ...]:
    return tuple(noun + ending for noun in nouns for ending in ("", "_name", "_id", "s"))


MODEL_HEADINGS = (*_headings("model", "agent", "subject", "system", "llm", "person"), "name", "id")
ITEM_HEADINGS = _headings("item", "question", "instance", "sample", "problem", "request", "task")
UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?|\.\.\.\d+|index|level_0)?")  # by pandas and R

# With Excel's words in German, French, Spanish, Italian, Portuguese, Dutch, Swedish, Polish and Russian.
_ONE = "true t yes y pass passed c correct wahr vrai verdadero vero verdadeiro waar sant prawda истина"
_ZERO = "false f no n fail failed i incorrect falsch faux falso onwaar falskt fałsz ложь"
_WORDS = dict.fromkeys(_ONE.split(), 1.0) | dict.fromkeys(_ZERO.split(), 0.0)
_WORDS |= dict.fromkeys([*ABSENT, "#nv", "missing"], math.nan)
_SUMMARY = re.compile(
    r"((grand|row|column|item|model)_)?(totals?|sum|mean|average|avg|overall)(_(score|result|correct))?"
    r"|score|accuracy|(pass|success)_rate|summe|gesamt(ergebnis)?|mittelwert|moyenne|somme|totale|promedio"
)


def is_summary(name: str) -> bool:
    return bool(_SUMMARY.fullmatch(column_key(name)))


def is_text(cell: str) -> bool:
    return cell.casefold() not in _WORDS and not is_number(cell)


def number_in(cell: str, mark: str | None) -> float:
    """Parse a number, or return NaN if it is missing.

    Raises ValueError, with a message that is fit to show.
    """
    if cell.casefold() in ABSENT:
        return math.nan
    return 1.0 if mark is None and cell in ("1.000", "1,000") else number(cell, mark)


class AnswerParser(dict[str, float]):
    """Maps a cell to 1, 0 or NaN. Raises ValueError, with a message that is fit to show."""

    def __init__(self, mark: str | None, pass_score: float | None = None) -> None:
        self._mark, self._pass_score = mark, pass_score

    def __missing__(self, cell: str) -> float:
        self[cell] = self._meaning(cell)
        return self[cell]

    def _meaning(self, cell: str) -> float:
        if cell.casefold() in _WORDS:
            return _WORDS[cell.casefold()]
        if not is_number(cell):
            raise ValueError(f"{quoted(cell)} is not an answer; write 1, 0 or nothing, or delete the column")
        value = number_in(cell, self._mark)
        if self._pass_score is not None:
            return float(value >= self._pass_score)
        if value not in (0, 1):
            raise ValueError(
                f"{quoted(cell)} is not 0 or 1; for scores, give the lowest pass as --pass-score"
            )
        return abs(value)

    def accepts(self, cells: Sequence[str]) -> bool:
        try:
            for cell in set(cells):
                self[cell]
        except ValueError:
            return False
        return True


def answers_in(sheet: Sheet, columns: Sequence[int], pass_score: float | None) -> Floats:
    """Return the answers in these columns as an array of rows × columns."""
    meanings = AnswerParser(sheet.mark, pass_score)
    pick = itemgetter(*columns) if len(columns) > 1 else lambda cells: [cells[columns[0]]]
    try:
        table = np.fromiter(
            (meanings[cell] for row in sheet.rows for cell in pick(row.cells)),
            float,
            len(sheet.rows) * len(columns),
        )
    except ValueError as error:
        line, at = next((r.number, at) for r in sheet.rows for at in columns if r.cells[at] not in meanings)
        raise sheet.error(line, f"column {quoted(sheet.header.cells[at])}: {error}") from None
    if pass_score is not None and not (table == 1).any():
        sheet.note(f"no score reaches the pass score of {pass_score:g}")
    return table.reshape(len(sheet.rows), len(columns))
