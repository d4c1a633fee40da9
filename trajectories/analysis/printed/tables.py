"""Read tables whose header says which cells are scores: Markdown, boxed, aligned, CSV and pandas."""

import re
from typing import NamedTuple

from trajectories.analysis.printed.labels import (
    NOT_A_RESULT,
    OTHER_QUANTITY,
    SCORE_WORDS,
    SPS,
    names_in,
    words_of,
)
from trajectories.analysis.printed.numbers import Number, only_number

_VALUE_WORDS = frozenset(("value", "result", "computed", "measured", "submitted", "agent", "mine", "ours"))
_FOREIGN_WORDS = OTHER_QUANTITY | NOT_A_RESULT | {"ref"}
_BAR = re.compile("[|│┃║]")
_BETWEEN_BARS = re.compile("[^|│┃║]+")
_BETWEEN_GAPS = re.compile(r"\S+(?: \S+)*")
_BETWEEN_COMMAS = re.compile("[^,]+")


class Cell(NamedTuple):
    text: str
    centre: float


def cells_of(line: str) -> list[Cell]:
    is_csv = "," in line and ", " not in line and "  " not in line
    pattern = _BETWEEN_BARS if _BAR.search(line) else _BETWEEN_COMMAS if is_csv else _BETWEEN_GAPS
    return [Cell(found[0].strip(), sum(found.span()) / 2) for found in pattern.finditer(line.rstrip())]


def is_header(cells: list[Cell]) -> bool:
    if any(only_number(cell.text) or ":" in cell.text or "=" in cell.text for cell in cells):
        return False
    if len(cells) == 1:
        # A DataFrame of one column has one title, indented past its index.
        return (
            cells[0].centre > len(cells[0].text) / 2 and cells[0].text.lower() in SCORE_WORDS | _FOREIGN_WORDS
        )
    return sum(any(map(str.isalpha, cell.text)) for cell in cells) > 1


def read_row(header: list[Cell], row: list[Cell]) -> list[tuple[str, Number]] | None:
    """Return the labelled numbers of a row, or None if this is not a row of the table."""
    numbers = {index: number for index, cell in enumerate(row) if (number := only_number(cell.text))}
    if not numbers or len(row) < 2 or any(re.search(r"[:=] ?\.?\d", cell.text) for cell in row):
        return None
    titled = [(_title(header, row, index), number) for index, number in numbers.items()]
    texts = [cell.text for index, cell in enumerate(row) if index not in numbers]
    label = next((text for text in texts if names_in(words_of(text))), None)
    if label is None and len(names_in(words_of(" ".join(title.text for title in header)))) < 2:
        return [(texts[0], titled[0][1])] if len(texts) == len(titled) == 1 else []
    if label is None:
        # The components are the columns, as in a DataFrame of one row.
        is_foreign = not _FOREIGN_WORDS.isdisjoint(words_of(" ".join(texts)))
        return [] if is_foreign else [pair for pair in titled if names_in(words_of(pair[0]))]

    own = [(title, number) for title, number in titled if _FOREIGN_WORDS.isdisjoint(words_of(title))]
    if scores := [number for title, number in own if SCORE_WORDS.intersection(words_of(title))]:
        return [(f"{label} score", scores[0])] if len(scores) == 1 else []
    values = [number for title, number in own if _VALUE_WORDS.intersection(words_of(title))]
    if not values and names_in(words_of(label)) == [SPS]:
        # A total stands under the contributions that it sums.
        values = [number for title, number in titled if re.search("(?i)contrib|weighted|points", title)]
    elif not values and len(own) == 1:
        values = [own[0][1]]
    return [(label, values[0])] if len(values) == 1 else []


def _title(header: list[Cell], row: list[Cell], index: int) -> str:
    # pandas gives its index no title, so a row can have one cell more than the header.
    untitled = len(row) - len(header)
    if untitled in (0, 1):
        return header[index - untitled].text if index >= untitled else ""
    return min(header, key=lambda title: abs(title.centre - row[index].centre)).text
