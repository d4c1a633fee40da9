"""Damaged tables, variant files and submissions give a result or our own error."""

import gzip
import json
import os
import random
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sps_reference.errors import SpsError
from sps_reference.grading import decode_submission, grade
from sps_reference.request import resolve
from sps_reference.score import COMPONENTS, Reference
from sps_reference.tables import read_table
from tests.sps_reference.workbooks import workbook

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "100"))
PIECES = [
    *(bytes([byte]) for byte in b"\0\r\n\t \"',;|.-=~%[]{}\\\xff"),
    *(word.encode() for word in ("nan", "inf", "1e999", "9" * 400, "NA", "true", "\ufeff", "\xa0", "٣", "²")),
    b"\\ud800",
    b"[" * 2000,
]
FRAME = pd.DataFrame({"died": [0, 1, 0], "lactate": [1.5, None, 1200.25], "ward": ["Süd", "a;b", None]})
TABLES = {
    "comma": FRAME.to_csv().encode(),
    "european": FRAME.to_csv(sep=";", decimal=",", index=False).encode("cp1252"),
    "utf-16": FRAME.to_csv(sep="\t", index=False).encode("utf-16"),
    "gzip": gzip.compress(FRAME.to_csv().encode(), mtime=0),
    "workbook": workbook(stays=[["died", "ward"], [0, "Süd"]]),
    "parquet": FRAME.to_parquet(compression=None),
}


def damaged(sample):
    draw = random.Random(0)
    for _ in range(ROUNDS):
        data = bytearray(sample)
        for _ in range(draw.randint(1, 4)):
            at = draw.randrange(len(data) + 1)
            if draw.random() < 0.5:
                data[at : at + 1] = draw.randbytes(1)
            else:
                data[at : at + draw.choice([0, 0, 1, 4, 40])] = draw.choice([b"", *PIECES])
        yield bytes(data)


@pytest.mark.parametrize("form", TABLES)
def test_tables(tmp_path, form):
    for number, data in enumerate(damaged(TABLES[form])):
        (tmp_path / "table").write_bytes(data)
        label = "died" if number % 2 else None
        with suppress(SpsError):
            table = read_table(tmp_path / "table", label)
            assert len(table) > 0
            assert label is None or label in table


@pytest.mark.parametrize("part", [b'"index_columns":', "Süd".encode()])
def test_parquet_with_damaged_text(tmp_path, part):
    table = pa.Table.from_pandas(FRAME)
    with pq.ParquetWriter(tmp_path / "table", table.schema, compression=None, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(table.schema.metadata)
    (tmp_path / "table").write_bytes((tmp_path / "table").read_bytes().replace(part, b"\xff" * len(part)))
    with pytest.raises(SpsError, match="damaged"):
        read_table(tmp_path / "table")


def test_variant_files(tmp_path):
    sample = b'model_file="m"\ntrain="a"\ntest="b"\nlabel="y"\nfixed=["age"]\nepsilon=1\nseed=3\n'
    for data in damaged(sample):
        (tmp_path / "own.toml").write_bytes(data)
        with suppress(SpsError):
            assert json.dumps(resolve(str(tmp_path / "own.toml"), {}).options, allow_nan=False)


def test_submissions():
    reference = Reference.from_components(dict.fromkeys(COMPONENTS, 0.5))
    for data in damaged(json.dumps(reference.to_json()).encode()):
        graded = grade(decode_submission(data), reference)
        assert 0 <= graded.score <= 1
        assert json.dumps(graded.to_json(), allow_nan=False)
