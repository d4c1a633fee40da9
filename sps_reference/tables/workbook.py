"""Reads the cells of an .xlsx workbook as the text that a CSV file would hold."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import openpyxl  # type: ignore[import-untyped]

from sps_reference.errors import SpsError
from sps_reference.tables.spelling import PADDING, is_ambiguous

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 50_000_000

Sheet = list[tuple[int, list[str]]]  # each row's number and cells


def read_sheets(data: bytes) -> dict[str, Sheet]:
    """Return the visible sheets that hold anything, by name, without their blank rows."""
    try:
        _check_archive(data)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that openpyxl drops
            return _read_sheets(data)
    except SpsError:
        raise
    except Exception:  # openpyxl passes on whatever its zip and XML parsers raise
        raise SpsError("is a damaged or incomplete workbook; save it again") from None


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names, size = archive.namelist(), sum(member.file_size for member in archive.infolist())
    if "content.xml" in names:
        raise SpsError("is an OpenDocument workbook; save the sheet as .xlsx or CSV")
    if not any(name.startswith("xl/workbook") for name in names):
        raise SpsError("is a zip archive; unpack it first")
    if size > MAX_UNPACKED_BYTES:
        raise SpsError(
            f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20:,} MiB; save it as CSV"
        )


def _read_sheets(data: bytes) -> dict[str, Sheet]:
    sheets: dict[str, Sheet] = {}
    valueless: set[tuple[str, str]] = set()
    count = 0
    for name, number, cells in _rows(data, formulas=False):
        count = _within_limit(count + len(cells))
        valueless.update((name, cell.coordinate) for cell in cells if _is_valueless(cell))
        texts = [_text(cell.value) for cell in cells]
        if "".join(texts).strip(PADDING):
            sheets.setdefault(name, []).append((number, texts))
    # A formula that a program wrote, and no spreadsheet has calculated, would pass for a missing value.
    for name, _, cells in _rows(data, formulas=True) if valueless else ():
        for cell in cells:
            if cell.data_type == "f" and (name, cell.coordinate) in valueless:
                raise SpsError(
                    f"has a formula without a result in {cell.coordinate}; open it in Excel and save it"
                )
    for rows in sheets.values():
        width = max(len(texts) for _, texts in rows)
        _within_limit(width * len(rows))
        for _, texts in rows:
            texts += [""] * (width - len(texts))
    return sheets


def _rows(data: bytes, *, formulas: bool) -> Iterator[tuple[str, int, tuple[Any, ...]]]:
    with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=not formulas)) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs state a wrong size
                yield from ((sheet.title, number, cells) for number, cells in enumerate(sheet.rows, 1))


def _within_limit(cells: int) -> int:
    if cells > MAX_CELLS:
        raise SpsError(f"has more than the limit of {MAX_CELLS:,} cells; save it as CSV")
    return cells


def _is_valueless(cell: Any) -> bool:
    """Tell whether a cell is stored without a value. The fillers between stored cells have no coordinate."""
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")


def _text(value: object) -> str:
    text = "" if value is None else str(value)
    # With a fourth decimal, 1.234 cannot be taken for a thousand.
    return f"{text}0" if isinstance(value, float) and is_ambiguous(text) else text
