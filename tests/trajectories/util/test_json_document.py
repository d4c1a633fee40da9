import json
import math

import pytest

from trajectories.util.json_document import json_document


@pytest.mark.parametrize(
    "value", ["é\x1b", "a\udcffb", {"\ud800": [1, "\udfff"]}, 2**70, -(2**63) - 1, 0.1, True]
)
def test_a_value_reads_back_exactly(value):
    document = {"models": [{"value": value}]}
    assert json.loads(json_document(document).decode()) == document


def test_what_is_not_a_number_is_null():
    assert json.loads(json_document({"\ud800": math.nan, "sum": (math.inf,)})) == {
        "\ud800": None,
        "sum": [None],
    }
