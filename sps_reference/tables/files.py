"""Reads a file into a DataFrame. The content decides the format, whatever the file's name."""

import difflib
import gzip
import re
import zlib
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from sps_reference.errors import SpsError
from sps_reference.tables.columns import declared_column, typed_columns
from sps_reference.tables.grid import Grid, read_grid
from sps_reference.tables.spelling import is_number, list_positions, tidy

_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__)?")  # by pandas, R and Arrow
_COUNTERS = ("index", "level_0")  # what reset_index adds
_NAMES_SHOWN = 12
_BATCH_ROWS = 2000


def read_file(path: Path, must_have: str | None) -> pd.DataFrame:
    data = _content(path)
    if data.startswith(b"PAR1"):
        names, columns = _parquet(data)
    else:
        # A title may hold the name too, but a header seldom holds nothing else.
        grid = read_grid(data, lambda cells: min(sum(map(bool, cells)), 2) if must_have in cells else 0)
        _check_header(grid, must_have)
        names, columns = grid.header.cells, _columns(grid)
    frame = pd.DataFrame(_by_name(names, columns, must_have))
    if frame.empty:
        raise SpsError("has no rows of data")
    if must_have is not None and must_have not in frame:
        raise SpsError(f"has no column {must_have!r}; {_suggest_column(must_have, frame)}")
    return frame


def _content(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SpsError(f"cannot be read ({error.strerror})") from None
    try:
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error):
        raise SpsError("is a damaged or incomplete gzip file; copy it again") from None


def _check_header(grid: Grid, must_have: str | None) -> None:
    names = list(filter(None, grid.header.cells))
    numbers = list(filter(is_number, names))
    by_position = numbers == [str(position) for position in range(len(numbers))]  # pandas' default names
    if must_have not in names and 2 * len(numbers) > len(names) and not by_position:
        line = grid.header.line
        raise SpsError(f"line {line} holds values, and no line above it names every column; add a header")


def _columns(grid: Grid) -> list[pd.Series]:
    """Collect the rows in batches, since Arrow stores text far more compactly than Python does."""
    rows, lines = grid.aligned_rows(), list[int]()
    chunks: list[list[pa.Array]] = [[] for _ in grid.header.cells]
    while batch := list(islice(rows, _BATCH_ROWS)):
        if any(row.fault for row in batch):
            first, *others = (row for row in chain(batch, rows) if row.fault)
            raise SpsError(
                f"line {first.line}: {first.fault}; correct or delete "
                f"{list_positions([row.line for row in (first, *others)])}, "
                f"and put quotes around any value that holds {grid.delimiter!r}"
            )
        lines += [row.line for row in batch]
        for column, texts in zip(chunks, zip(*(row.cells for row in batch), strict=True), strict=True):
            column.append(pa.array(texts, pa.string()))
    columns = [pa.chunked_array(column, pa.string()) for column in chunks]
    return typed_columns(grid.header.cells, columns, lines, grid.delimiter)


def _parquet(data: bytes) -> tuple[list[str], list[pd.Series]]:
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
        table.validate(full=True)
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        kept = [pair for pair in zip(table.column_names, table.columns, strict=True) if pair[0] not in index]
    except (pa.ArrowException, OSError, ValueError):
        raise SpsError("is a damaged or incomplete Parquet file; save it again") from None
    return [tidy(name) for name, _ in kept], [declared_column(name, cells) for name, cells in kept]


def _by_name(names: list[str], columns: list[pd.Series], must_have: str | None) -> dict[str, pd.Series]:
    """Key the columns by name, without index columns and those that have neither a name nor values."""
    kept: dict[str, pd.Series] = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if _UNNAMED.fullmatch(name):
            if column.isna().all() or (not kept and column.dtype != "float64"):
                continue
            raise SpsError(f"column {position} has values but no name; name it or delete it")
        if name in kept:
            raise SpsError(
                f"columns {names.index(name) + 1} and {position} are both named {name!r}; rename one"
            )
        counts_rows = not kept and name in _COUNTERS and column.dtype == "int64" and column.is_unique
        if name == must_have or not counts_rows:
            kept[name] = column
    return kept


def _suggest_column(wanted: str, frame: pd.DataFrame) -> str:
    names = list(frame.columns)
    folded = {name.casefold(): name for name in names}
    if close := difflib.get_close_matches(wanted.casefold(), folded, 1, 0.8):
        return f"did you mean {folded[close[0]]!r}?"
    which = "columns"
    if len(names) > _NAMES_SHOWN and (binary := [name for name in names if frame[name].nunique() == 2]):
        which, names = "columns of two values", binary
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return f"its {which} are {', '.join(repr(name[:40]) for name in names[:_NAMES_SHOWN])}{more}"
