"""Interprets text, numbers and missing values as spreadsheets write them. Loads no numerical library."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

PADDING = " \t\r\n\xa0\u2009\u202f\u3000\ufeff\u200b"
ABSENT = frozenset(
    {"", "-", "--", "–", "—", ".", "?", "\\n", "#n/a", "<na>"} | {"na", "n/a", "n.a.", "nan", "none", "null"}
)
_POSITIONS_SHOWN = 5
_GROUPING = re.compile(r"(?<=\d)[ '’_](?=\d{3}(?!\d))")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # a thousands separator, or three decimals
_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{point}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for point, group in (".,", ",.")
}


def decode(data: bytes) -> str:
    """Return the text of a file that a person saved. Raises UnicodeError, whose message is fit to show."""
    from charset_normalizer import from_bytes

    # Left to itself, the library takes short Western files for Chinese or UTF-16, and UTF-8 with a "−" for
    # Windows-1252. So it gets the one Unicode encoding that the first bytes allow, and that wins if it fits.
    candidates = [json.detect_encoding(data).removesuffix("-sig"), "cp1252"]
    matches = from_bytes(data, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise UnicodeError("it is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(min(matches, key=lambda match: match.encoding == "cp1252"))


def tidy(cell: str) -> str:
    """Strip the padding around a cell, and compose its accents."""
    return unicodedata.normalize("NFC", cell).strip().strip(PADDING)


def column_key(name: str) -> str:
    """Return a column's name in lower case, with _ between its words."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def list_positions(positions: Sequence[int], noun: str = "line") -> str:
    """Word the first few line or row numbers for a message, as in "lines 3, 5"."""
    shown = ", ".join(map(str, positions[:_POSITIONS_SHOWN]))
    more = f" and {len(positions) - _POSITIONS_SHOWN:,} more" if len(positions) > _POSITIONS_SHOWN else ""
    return f"{noun}{'s' if len(positions) > 1 else ''} {shown}{more}"


def _strip_formatting(cell: str) -> str:
    """Strip a percent sign, spaces between thousands, and the marks that make a spreadsheet keep text."""
    text = unicodedata.normalize("NFKC", cell)  # full-width digits, and spaces of every width
    text = text.removeprefix("=").strip("\"'").removesuffix("%").strip().replace("−", "-")
    return _GROUPING.sub("", text)


def _valid_marks(text: str) -> list[str]:
    """Return the decimal marks with which the text is a valid number."""
    if not re.match(r"[+-]?[.,]?\d", text):
        return []
    return [point for point, shape in _NUMBER.items() if shape.fullmatch(text)]


def is_number(cell: str) -> bool:
    return bool(_valid_marks(_strip_formatting(cell)))


def is_ambiguous(cell: str) -> bool:
    return bool(_EITHER.fullmatch(_strip_formatting(cell)))


def marks_shown(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks of the numbers that can be read in only one way."""
    return {points[0] for cell in cells if len(points := _valid_marks(_strip_formatting(cell))) == 1}


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """Return the decimal mark that a table's numbers use, or None if they show neither or both."""
    shown = marks_shown(cells)
    if not shown and delimiter == ",":
        return "."
    return shown.pop() if len(shown) == 1 else None


def number(cell: str, mark: str | None) -> float:
    """Parse a number; `mark` decides one like 1,234. Raises ValueError, with a message for the user."""
    text = _strip_formatting(cell)
    points = _valid_marks(text)
    if not points:
        raise ValueError(f"{cell[:40]!r} is not a number")
    if mark is None and is_ambiguous(cell):
        raise ValueError(f"{cell!r} may have thousands or decimals; save it without thousands separators")
    point = mark if mark in points else points[0]
    value = float(text.replace("," if point == "." else ".", "").replace(",", "."))
    if not math.isfinite(value):
        raise ValueError(f"{cell[:40]!r} is too large")
    return value / 100 if cell.endswith("%") else value
