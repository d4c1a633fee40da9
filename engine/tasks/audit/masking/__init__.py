"""Mask patients' rows and identifiers in output.

This is best effort: docs/privacy.md says what gets through.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from engine.tasks.audit.masking.identifiers import ID_MARK, Identifiers
from engine.tasks.audit.masking.named import NamedRows
from engine.tasks.audit.masking.rows import UnnamedRows
from engine.tasks.audit.masking.table import read_tables

__all__ = ["ID_MARK", "MARK", "RowMask", "row_mask"]

MARK = "[patient row masked]"


class RowMask:
    """Masks patients' rows in a text. It finds them by their values, however they are laid out or rounded."""

    def __init__(self, tables: Iterable[Path]) -> None:
        table = read_tables(tables)
        self._lines = table.lines
        self._named, self._unnamed, self._identifiers = (
            NamedRows(table),
            UnnamedRows(table),
            Identifiers(table),
        )

    def __call__(self, text: str) -> str:
        lines = text.split("\n")
        hidden = self._named.lines_in(text)
        settled = hidden | self._named.summary_lines(lines)
        hidden |= self._unnamed.lines_in(
            ["" if number in settled else line for number, line in enumerate(lines)]
        )
        for number, line in enumerate(lines):
            if number in hidden or line.strip() in self._lines or self._identifiers.has_identifier(line):
                lines[number] = MARK
        return "\n".join(self._identifiers.mask_numbers(lines))


@lru_cache(maxsize=8)
def row_mask(*tables: Path) -> RowMask:
    """Return the mask for these tables, which a batch's runs share.

    Caching by path is safe, because the tables' paths change with their content.
    """
    return RowMask(tables)
