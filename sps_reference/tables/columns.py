"""Tells numbers from categories, and both from missing values."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sps_reference.errors import SpsError
from sps_reference.tables.numbers import Column, as_numbers, marks_of, narrow_to_integers
from sps_reference.tables.spelling import ABSENT, PADDING, list_positions, tidy

_ABSENT = pa.array(sorted(ABSENT))
_NEVER_A_CATEGORY = frozenset({"", "nan", "null", "#n/a", "<na>", "\\n"})


def typed_columns(
    names: list[str], columns: list[pa.ChunkedArray], lines: list[int], delimiter: str
) -> list[pd.Series]:
    """Infer the type of each column of text. `lines` gives each row's line in the file, for messages."""
    texts = [pc.utf8_trim(cells, PADDING).combine_chunks() for cells in columns]
    absent = [pc.is_in(pc.ascii_lower(cells), _ABSENT) for cells in texts]
    marks = [marks_of(cells) for cells in texts]
    table_marks = set().union(*marks)
    numeric: dict[int, pd.Series] = {}
    spellings: set[str] = set()  # of missing, where there can be no doubt
    for at, name in enumerate(names):
        column = Column(name, pc.if_else(absent[at], None, texts[at]), lines)
        values = as_numbers(column, marks[at] or table_marks, delimiter)
        if values is not None:
            numeric[at] = values
            if name and values.notna().any():
                spellings.update(texts[at].filter(absent[at]).unique().to_pylist())
    return [numeric[at] if at in numeric else _categories(cells, spellings) for at, cells in enumerate(texts)]


def _categories(cells: pa.Array, spellings: set[str]) -> pd.Series:
    found = cells.unique().to_pylist()
    real = {cell for cell in found if cell.lower() not in ABSENT}
    missing = {cell for cell in set(found) - real if not _is_category(cell, real, spellings, "" in found)}
    column = _text(cells, missing)
    if {cell.lower() for cell in set(found) - missing} <= {"true", "false"}:
        return _flags(column.str.lower().map({"true": 1.0, "false": 0.0}))
    return column


def _is_category(cell: str, real: set[str], spellings: set[str], has_blanks: bool) -> bool:
    """Tell whether a word that often means missing is meant literally here."""
    if cell.lower() in _NEVER_A_CATEGORY or {other.lower() for other in real} <= {"true", "false"}:
        return False
    if cell == "NA" and all(re.fullmatch("[A-Z]{2,4}", other) for other in real) and "NO" not in real:
        return True  # a code among codes, such as EU and APAC
    if cell == "-" and "+" in real:
        return True
    if cell in spellings:
        return False
    # A table that spells missing in another way means something else by this.
    return cell.lower() == "none" or has_blanks or bool(spellings)


def _text(cells: pa.Array, missing: set[str]) -> pd.Series:
    encoded = cells.dictionary_encode()
    words = [np.nan if word in missing else tidy(word) for word in encoded.dictionary.to_pylist()]
    return pd.Series(np.array(words, dtype=object)[encoded.indices.to_numpy()]).infer_objects()


def _flags(values: pd.Series) -> pd.Series:
    return values.astype("float64" if values.isna().any() else "bool")


def declared_column(name: str, cells: pa.ChunkedArray) -> pd.Series:
    """Convert a column whose file states its type, so that text stays text whatever it spells."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if pa.types.is_nested(kind) or pa.types.is_binary(kind):
        raise SpsError(f"column {name!r} holds {kind}, not single numbers or words; delete it")
    cells = cells.cast(kind)
    if pa.types.is_boolean(kind):
        return _flags(pd.Series(cells.cast(pa.float64()).to_numpy()))
    if pa.types.is_decimal(kind):
        cells = cells.cast(pa.string())  # Arrow's direct cast does not give the nearest float
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind)):
        return _text(pc.utf8_trim(cells.cast(pa.string()), PADDING).fill_null("").combine_chunks(), {""})
    values = cells.cast(pa.float64(), safe=False).to_numpy()
    if rows := (np.flatnonzero(np.isinf(values)) + 1).tolist():
        raise SpsError(
            f"column {name!r} is infinite in {list_positions(rows, 'row')}; correct or empty those cells"
        )
    return narrow_to_integers(values)
