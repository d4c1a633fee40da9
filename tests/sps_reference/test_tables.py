import gzip
import io
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from sps_reference.errors import SpsError
from sps_reference.tables import read_table
from sps_reference.tables.spelling import decode
from tests.sps_reference.workbooks import workbook

FRAME = pd.DataFrame(
    {
        "died": [0, 1, 0, 1, 0],
        "lactate": [0.1 + 0.2, 1.234, np.nan, -1e-7, 12345.678],
        "âge": [71, 54, 1200, 33, 90],
        "oxygen": ["None", "Mask; high, flow", "Canule à débit", np.nan, "None"],
        "ventilated": [True, False, False, True, True],
    }
)
CLEAN = FRAME.to_csv(index=False)
SEMICOLONS = FRAME.to_csv(index=False, sep=";", decimal=",")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
SHUFFLED = FRAME.set_axis([9, 4, 7, 1, 3])
SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "quoted": FRAME.to_csv(index=False, quoting=1, decimal=","),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": SEMICOLONS.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": SEMICOLONS.encode("cp1252"),
    "decomposed accents": CLEAN.replace("â", "a\u0302").replace("é", "e\u0301"),
    "titles": "ICU stays, 2024\n\nOutcome:,died,,,\n" + CLEAN,
    "blank rows": "\n" + HEADER + ",,,,\n" + " \n".join(ROWS) + ",,,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing delimiters": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "index": SHUFFLED.to_csv(),
    "index saved twice": SHUFFLED.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "reset index": SHUFFLED.reset_index().to_csv(index=False),
    "r row names": FRAME.set_axis(range(1, 6)).to_csv(index_label=False),
    "spaces": FRAME.to_csv(index=False, sep="|").replace("|", "\xa0 | "),
    "joined files": HEADER + ROWS[0] + HEADER + "".join(ROWS[1:]),
    "thousands": SEMICOLONS.replace("1200", "1.200").replace("12345", "12 345"),
    "whole floats": FRAME.astype({"died": float}).to_csv(index=False),
    "excel's booleans": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    "gzip": gzip.compress(SEMICOLONS.encode()),
    "parquet": SHUFFLED.astype({"oxygen": "category", "died": "int8", "âge": "Int32"}).to_parquet(),
    **{
        word: FRAME.to_csv(index=False, na_rep=word)
        for word in ("NA", "#N/A", "NaN", "NULL", "\\N", "?", ".")
    },
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "stays.csv"

    def read(content, must_have=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, must_have)

    return read


@pytest.mark.parametrize("must_have", [None, "died"])
@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it(read, content, must_have):
    assert_frame_equal(read(content, must_have), FRAME, check_exact=True)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=20), st.sampled_from(".,"))
def test_floats_come_back_bit_for_bit(read, values, mark):
    frame = pd.DataFrame({"y": 1, "x": [0.5, *values]})
    found = read(frame.to_csv(index=False, sep=";", decimal=mark))
    assert found.x.to_numpy().tobytes() == frame.x.to_numpy().tobytes()


@pytest.mark.parametrize(
    ("cells", "numbers", "expected"),
    [
        ("None Mild Severe", "1 2 3", "None Mild Severe"),
        ("None F M", "1 None 3", "_ F M"),
        ("NA EU APAC", "1 NA 3", "NA EU APAC"),
        ("NA F M", "1 2 3", "_ F M"),
        ("NA YES NO", "1 2 3", "_ YES NO"),
        ("NA _ Europe", "1 2 3", "NA _ Europe"),
        ("NA Asia Europe", "1 _ 3", "NA Asia Europe"),
        ("- + +", "1 - 3", "- + +"),
        ("1 2+ 2+ 0", "1 2 3 4", "1 2+ 2+ 0"),
    ],
)
def test_a_category_that_looks_missing(read, cells, numbers, expected):
    rows = "".join(f"{a},{b},0\n" for a, b in zip(cells.split(), numbers.split(), strict=True))
    assert " ".join(read("kind,x,y\n" + rows.replace("_", "")).kind.fillna("_")) == expected


def test_a_workbook_is_read_from_the_sheet_that_has_the_label(read):
    frame = FRAME.round(7)  # openpyxl saves 16 digits
    rows = [
        ["ICU stays"],
        [],
        list(frame),
        *frame.astype(object).where(frame.notna(), None).to_numpy().tolist(),
    ]
    assert_frame_equal(read(workbook(notes=[["Draft"]], stays=rows), "died"), frame, check_exact=True)
    assert read(workbook(stays=[["x", "z"], [1.234, "0,5"]])).to_dict("list") == {"x": [1.234], "z": [0.5]}


@given(st.text(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]))
def test_unicode_is_never_taken_for_another_encoding(text, encoding):
    assert decode(f"y,x\n{text}".encode(encoding)) == f"y,x\n{text}"


@pytest.mark.parametrize(
    "text", ["y,x\n1,µg\n0,°C\n", "model,é\n1,2\n", "ÉÈÀ,ÇÙ\n1,2\n", "# coding: cp1252\né"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_short_western_files(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_decimal_commas_that_split_every_line_evenly_are_no_delimiter(read):
    assert read('y;BP, mmHg;t\n0;7,21;"a;b"\n').to_dict("list") == {
        "y": [0],
        "BP, mmHg": [7.21],
        "t": ["a;b"],
    }


def test_one_column_and_numbered_columns(read):
    assert read(pd.Series([1, 0, 1]).to_csv(index=False)).to_dict("list") == {"0": [1, 0, 1]}
    assert read("Outcomes\ny\n1\n0\n", "y").to_dict("list") == {"y": [1, 0]}
    assert read("0,1,y\n1.500,2.250,1\n").to_dict("list") == {"0": [1.5], "1": [2.25], "y": [1]}


def test_parquet_keeps_its_types(read):
    frame = pd.DataFrame({"code": ["007", "NA"], "dose": [Decimal("0.3"), Decimal("1.1")]})
    assert read(frame.to_parquet()).to_dict("list") == {"code": ["007", "NA"], "dose": [0.3, 1.1]}


def test_late_rows_are_read_and_named(read):
    text = "y;x\n" + "1;2\n" * 5000
    assert read(text + "0;2,5\n").x.iloc[-2:].tolist() == [2, 2.5]
    with pytest.raises(SpsError, match="'x', line 5003: 'high'"):
        read(text + "\n0;high\n")


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return buffer.getvalue()


REFUSED = [
    ("y,x\n1,1.5\n\n0,high\n1,2\n0,<5\n1,3\n", "column 'x', lines 4, 6: 'high' is not a number; correct or"),
    ("y,x\n1,1.5\n0,inf\n", "column 'x', line 3: 'inf' is not a number"),
    ("y,x\n1,1.5\n0,1e999\n", "column 'x', line 3: '1e999' is too large"),
    ("y;x\n1;1.234\n0;17\n", "column 'x', line 2: '1.234' may have thousands or decimals; save"),
    ('y,x\n1,"1,234"\n0,17\n', "column 'x', line 2: '1,234' may have thousands or decimals"),
    ("y,x\n1,97%\n0,95%\n", "column 'x', lines 2, 3: '97%' may be out of 1 or of 100"),
    ("y,x\n" + "".join(f"1,{n} mmHg\n" for n in range(30)), "and 25 more: '0 mmHg' has a unit"),
    ("y,x, x\n1,2,3\n", "columns 2 and 3 are both named 'x'; rename"),
    ("y,,x\n1,2,3\n", "column 2 has values but no name"),
    ("y,x\n1,2\n0,2,5\n1,3\n1\n", "line 3: 3 cells under 2 columns; correct or delete lines 3, 5"),
    ('y,x\n1,a\n1,b\n0,"b\n1,c\n0,d\n', "line 4: a quote is not closed"),
    ('y,x\n1,a\n0,"b\n1,c\n0,d"\n', "line 3: a quote is not closed"),
    (b"y,x\n1,\x81\n", "not text in UTF-8, UTF-16 or Windows-1252"),
    (workbook(train=[["y", "x"], [1, 2]], test=[["y", "x"], [0, 3]]), "several sheets .*'train', 'test'"),
    (workbook(stays=[["y", "x"], [1, "=1+1"]]), "formula without a result in B2"),
    (workbook(stays=[["y", "x"], [1, 2.5], [], [0, "#DIV/0!"]]), "'x', line 4: '#DIV/0!' is not a number"),
    (zipped("content.xml"), "OpenDocument"),
    ("1,2.5\n0,3.5\n", "line 1 holds values"),
    ("Y,x\n1,2\n", "has no column 'y'; did you mean 'Y'"),
    ("a,b\n1,2\n", "has no column 'y'; its columns are 'a', 'b'"),
    ("y,x\n", "has no rows"),
    ("\n", "is empty"),
    (zipped("xl/workbook.xml"), "damaged or incomplete workbook"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Excel"),
    (zipped("stays.csv"), "unpack it"),
    (b"\x80\x04\x95\x01\x00\x00\x00.", "is not a table"),
    (SAVED["gzip"][:-9], "incomplete gzip"),
    (SAVED["parquet"][:-9], "incomplete Parquet"),
    (pd.DataFrame({"y": [1, np.inf]}).to_parquet(), "column 'y' is infinite in row 2"),
    (pd.DataFrame({"y": [[1]]}).to_parquet(), "column 'y' holds list"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message[:40] for _, message in REFUSED])
def test_what_is_refused(read, content, message):
    with pytest.raises(SpsError, match=rf"^stays\.csv: .*{message}[^\n]*$"):
        read(content, "y")


def test_a_missing_file(tmp_path):
    with pytest.raises(SpsError, match=r"gone\.csv: cannot be read \(No such file"):
        read_table(tmp_path / "gone.csv")


def test_the_light_modules_load_no_numerical_library():
    code = "import sys, sps_reference.tables.grid, sps_reference.icu; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_wrong_label_in_a_wide_table_is_answered_with_the_likely_columns(tmp_path):
    FRAME.assign(**{f"x{n}": range(5) for n in range(12)}, last=list("ynyny")).to_csv(tmp_path / "t.csv")
    with pytest.raises(SpsError, match=r"columns of two values are 'died', 'ventilated', 'last'$"):
        read_table(tmp_path / "t.csv", "outcome")
