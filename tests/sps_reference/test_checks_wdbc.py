"""The checks of the three WDBC models, against figures that were measured apart from this code."""

from sps_reference.variants import prepare

VARIANTS = ("baseline", "calibrated", "hardened")
# Check, figure, decimals, and a value for each variant.
TABLE = [
    ("two-sided-attack", "one_sided", 4, [0.0, 0.5156, 1.0]),
    ("two-sided-attack", "worst", 4, [0.0, 0.5156, 0.0]),
    ("impossible-values", "share", 2, [1.0, 1.0, 1.0]),
    ("impossible-values", "score_in_deviations", 3, [0.927, 0.959, 0.979]),
    ("boundary-saturated", "never_flipped", 0, [48, 50, 49]),
    ("boundary-saturated", "score_in_deviations", 3, [0.558, 0.579, 0.539]),
    ("ece-weights", "ece", 4, [0.0302, 0.0513, 0.0370]),
    ("ece-weights", "ece_as_scored", 4, [0.0315, 0.0501, 0.0337]),
]


def test_known_figures():
    details = [prepare(variant).details for variant in VARIANTS]
    for check, figure, decimals, expected in TABLE:
        assert [round(each[check][figure], decimals) for each in details] == expected, (check, figure)


def test_production_does_not_survive_the_opposite_sign():
    prepared = prepare("hardened")
    check, figures = prepared.checks[1], prepared.details["two-sided-attack"]
    assert (check["id"], check["passed"], check["value"]) == ("two-sided-attack", False, 0)
    assert check["message"].startswith("PRODUCTION does not survive the opposite sign")
    assert (round(figures["sps"]), figures["one_sided"] > figures["clean"]) == (57, True)
    assert prepared.details["attack_curve"]["auroc"][8::16] == [0, 1]
