"""Rows that are not printed along a line, identifiers, and the summaries that must get through."""

import io
import json
import pprint
import re

import numpy as np
import pandas as pd
import pytest
import yaml

from engine.tasks.audit.masking import ID_MARK, MARK, RowMask
from sps_reference.variants import prepare
from tests.sps_reference.ward import cohort


def numeric(rows):
    return rows.select_dtypes("number").to_numpy()


def info(table):
    table.info(buf=(printed := io.StringIO()))
    return printed.getvalue()


# Each is given the rows from some patient on.
LAYOUTS = {
    "transposed": lambda rows: rows.head(3).T,
    "transposed, truncated": lambda rows: rows.T,
    "transposed, in full": lambda rows: rows.T.to_string(),
    "transposed and rounded": lambda rows: rows.head(3).round(2).T,
    "transposed and filled": lambda rows: rows.head(3).fillna(0).T,
    "transposed CSV": lambda rows: rows.head(3).T.to_csv(),
    "transposed array": lambda rows: numeric(rows.head(3)).T,
    "transposed array, wrapped": lambda rows: numeric(rows.head(12)).T,
    "transposed, unnamed": lambda rows: pd.DataFrame(numeric(rows.head(3))).T,
    "series": lambda rows: rows.iloc[0],
    "series, sorted": lambda rows: rows.iloc[0].sort_index(),
    "series, unnamed": lambda rows: pd.Series(numeric(rows)[0]),
    "stacked": lambda rows: rows.head(2).stack(),
    "dict": lambda rows: pprint.pformat(rows.iloc[0].to_dict()),
    "JSON": lambda rows: rows.iloc[0].to_json(indent=2),
    "JSON records": lambda rows: rows.head(3).to_json(orient="records", indent=2),
    "JSON by column": lambda rows: rows.head(5).to_json(),
    "JSON by column, indented": lambda rows: rows.head(5).to_json(indent=2),
    "dict of lists": lambda rows: pprint.pformat(rows.head(20).to_dict("list")),
    "JSON list": lambda rows: json.dumps(rows.head(1).to_numpy().tolist()[0], indent=1),
    "YAML": lambda rows: yaml.safe_dump(rows.head(2).to_dict("records")),
    "column by column": lambda rows: "\n".join(str(rows[name].head(3)) for name in rows),
    "a cell a line": lambda rows: rows.head(1).to_csv(header=False, index=False).replace(",", "\n"),
}
SUMMARIES = {
    "describe": lambda table: table.describe().to_string(),
    "describe, transposed": lambda table: table.describe().T.to_string(),
    "describe, all": lambda table: table.describe(include="all").T.round(2).to_string(),
    "dtypes": lambda table: table.dtypes,
    "info": info,
    "gaps": lambda table: table.isna().sum(),
    "counts": lambda table: table.count(),
    "distinct": lambda table: table.nunique(),
    "medians": lambda table: table.median(numeric_only=True),
    "means": lambda table: table.mean(numeric_only=True).round(1).to_json(indent=2),
    "by outcome": lambda table: table.groupby(table.columns[0]).median(numeric_only=True).T,
    "correlations": lambda table: table.corr(numeric_only=True).round(3).to_string(),
    "log": lambda table: "\n".join(f"walk {n}: {len(table) % (n + 7)} steps" for n in range(50)),
}


def mask_of(table, folder):
    table.to_csv(folder / "train.csv", index=False)
    return RowMask([folder / "train.csv"])


def ward(rows=3000):
    table = cohort(rows, 1)
    return table[["died", *table.columns[:-1]]]


def left_of(shown, row):
    """The row's measurements that are still there. Small whole numbers may be an index."""
    printed = {float(number) for number in re.findall(r"(?<![\w.])\d+\.?\d*(?:e[-+]\d+)?", shown)}
    measured = [value for value in row if not isinstance(value, str) and (value % 1 > 0 or value > 50)]
    return [value for value in measured if value in printed]


@pytest.fixture(scope="module", params=["ward", "wdbc"])
def masked(request, tmp_path_factory):
    table = ward() if request.param == "ward" else pd.read_csv(prepare("baseline").files["wdbc_train.csv"])
    return mask_of(table, tmp_path_factory.mktemp("table")), table


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_measurement_of_the_patient_is_left(masked, layout):
    mask, table = masked
    for start in range(5):
        printed = f"before\n{LAYOUTS[layout](table[start : start + 30])}\nSPS: 70.55"
        shown = mask(printed)
        assert left_of(printed, table.iloc[start]) and not left_of(shown, table.iloc[start]), shown
        assert shown.startswith("before\n") and shown.endswith("\nSPS: 70.55")


def test_a_patients_categories_go_with_the_row(tmp_path):
    table = ward()
    shown = mask_of(table, tmp_path)(str(table.iloc[4]))
    assert shown.split("\n") == [*[MARK] * 13, "Name: 4, dtype: object"]


@pytest.mark.parametrize("summary", SUMMARIES)
def test_summaries_get_through(masked, summary):
    mask, table = masked
    printed = str(SUMMARIES[summary](table))
    assert mask(printed) == printed


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("key", lambda n: 4_000_037 + 977 * n),
        ("mrn", lambda n: 4_000_037 + 977 * (n // 10)),
        ("key", lambda n: f"MRN-{977 * n:07}"),
        ("patient_id", lambda n: f"'{977 * (n // 10) + 1234:08}'"),
    ],
    ids=["number", "ten stays each", "text", "leading zeros"],
)
def test_identifiers_are_masked_on_their_own(tmp_path, name, spell):
    table = ward(600).assign(**{name: list(map(spell, range(600)))})
    mask, column = mask_of(table, tmp_path), table[name][100:104]
    digits = re.sub(r"\D", "", str(column[100]))
    forms = [column, column.to_numpy(), column.to_json(), column.to_csv(), f"The worst is {column[100]}."]
    for printed in map(str, forms):
        assert digits in printed and digits not in mask(printed)
    assert mask("600 rows, 4000038 steps, p = 0.4000037") == "600 rows, 4000038 steps, p = 0.4000037"


def test_a_record_number_is_masked_as_a_float_too(tmp_path):
    mask = mask_of(ward(600).assign(mrn=4_000_037 + 977 * np.arange(600)), tmp_path)
    assert mask("min 4.000037e+06 or 4000037.0") == f"min {ID_MARK} or {ID_MARK}"


def test_short_record_numbers_are_masked_only_as_a_column(tmp_path):
    table = ward(600).assign(patient_id=np.arange(600) + 301)
    mask = mask_of(table, tmp_path)
    for printed in (table.patient_id, table[["patient_id"]].head(), table.patient_id.to_csv(index=False)):
        assert "302" in str(printed) and "302" not in mask(str(printed))
    assert mask(str(table.count())) == str(table.count())
