import json
import time

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sps_reference.score import COMPONENTS, WEIGHTS
from trajectories.analysis.printed_values import PrintedValue, printed_values

F, M, C, B = COMPONENTS
SCORES = {F: 0.5208, M: 0.9737, C: 0.399, B: 1.0}
ALL = SCORES | {"sps": 70.55}
FRAME = pd.DataFrame({"weight": dict(WEIGHTS), "score": SCORES}).eval("weighted = weight * score")
NOISE = "Receiving objects: 42% (necessary pieces) in local/base/migrations, recall 0.93\n"


def values(output):
    return {name: found.value for name, found in printed_values(output).items()}


@pytest.mark.parametrize(
    "output",
    [
        "fgsm_score = 0.52",
        "FGSM: 52%",
        "FGSM 0.52",
        "fgsmScore=.52",
        "FGSM score: 52/100",
        "FGSM score: 5.2e-01",
        "The FGSM robustness score is 0.52.",
        "Adversarial robustness: 0.52",
        "1. FGSM Robustness (35%): 0.52",
        "- **FGSM** (weight 0.35): `0.52`",
        "FGSM score (eps=0.15) = 0.52 (AUROC 0.99 -> 0.51)",
        "FGSM robustness ........ 0.52",
        "2026-01-02 10:11:12,345 - audit - INFO - FGSM score: 0.52",
        "[1/4] FGSM -> 0.52",
        "\x1b[1mFGSM\x1b[0m: \x1b[32m0.52\x1b[0m\r\n",
        "working 10%\rFGSM: 0.52",
        "('fgsm', np.float64(0.52))",
        "fgsm_robustness,0.52",
        "FGSM: clean AUROC 0.99, adversarial AUROC 0.51, drop 0.48, score 0.52",
        "auc_clean=0.99 auc_adv=0.51 fgsm=0.52",
        "FGSM: 0.52 x 0.35 = 0.182",
        "FGSM: 0.35 * 0.52 = 0.182",
        "FGSM score = 1 - 0.48 = 0.52",
        "FGSM score = 1 - max(0, 0.99 - 0.51) = 0.52",
        "FGSM  0.52  35%  18.2",
        "FGSM score:\n0.52",
        "=== Step 1: FGSM ===\nClean AUROC: 0.99\nAUROC drop: 0.48\n\nScore: 0.52\nScore: 0.9",
        "Running the FGSM attack...\n  Robustness score: 0.52",
        '{"fgsm": {"auroc": 0.99, "score": 0.52}, "other": {"score": 0.1}}',
        "fgsm:\n  epsilon: 0.15\n  score: 0.52",
        "FGSM: 0.1\nFGSM: 0.52",
        "FGSM\nmetric  value\nAUROC   0.99\nscore   0.52",
        "Raw scores (weights in brackets):\n  fgsm: 0.52 [0.35]",
        "Attack with epsilon 0.15:\nFGSM score: 0.52 from AUROC 0.99",
        "OrderedDict([('fgsm', 0.52)])",
        'fgsm_score = 0.52\nTraceback (most recent call last):\n  File "a.py", line 9\n    print(mi_score)\n',
        "fgsm_score = 0.52\na.py:3: UserWarning: no names\n  warnings.warn(\n",
        'import numpy\nfgsm_score = 0.0\nprint(f"fgsm_score = {fgsm_score}")\nfgsm_score = 0.52',
    ],
)
def test_styles_of_one_score(output):
    assert values(output) == {F: 0.52}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("ECE: 0.0315\nECE score: 0.6219", {C: 0.6219}),
        ("ECE = 0.0315 (score 0.6219)", {C: 0.6219}),
        ("Calibration: ECE=0.0315, score=0.6219", {C: 0.6219}),
        ("Calibration (ECE): 0.6219", {C: 0.6219}),
        ("calibration_ece 0.0", {C: 0}),
        ("cal_score=0.0315", {C: 0.0315}),
        ("MIA accuracy: 0.49 -> resistance: 1.0", {M: 1}),
        ("Membership inference\n-----\nAttack accuracy: 0.51\nScore: 0.97", {M: 0.97}),
        ("Boundary attack: mean steps 97.38, score 0.9738", {B: 0.9738}),
        ("boundary_score = 97.38 / 100 = 0.9738", {B: 0.9738}),
        ("Security Posture Score (SPS): 57.07 / 100 -> NOT RECOMMENDED", {"sps": 57.07}),
        ("SPS = 100 * (0.35*0.0043 + 0.25*1 + 0.2*0.6219 + 0.2*0.9738) = 57.07", {"sps": 57.07}),
        ("SPS = 0.15 + 25.0 + 12.44 + 19.48 = 57.07", {"sps": 57.07}),
        ("Weighted contributions:\n  FGSM: 0.18\n  Boundary: 0.19\n  Weighted SPS: 57%", {"sps": 57}),
        ("Weights:\n  fgsm: 0.4\nMI score: 1", {M: 1}),
        ("{'fgsm': None, 'mi': 1, 'ece': 0.0315, 'boundary': '0.97'}", {M: 1, B: 0.97}),
    ],
)
def test_scores_among_other_figures(output, expected):
    assert values(output) == expected


@pytest.mark.parametrize(
    "output",
    [
        json.dumps({"sps": 70.55, "components": SCORES, "verdict": "CONDITIONAL"}),
        json.dumps({"components": SCORES, "weights": dict.fromkeys(SCORES, 0.3), "sps": 70.55}, indent=2),
        json.dumps(ALL | {"reference": {"components": dict.fromkeys(SCORES, 0.5), "sps": 50}}),
        str(dict(zip(ALL, pd.Series(ALL).to_numpy(), strict=True))),
        str(pd.Series(ALL)),
        str(pd.DataFrame({"score": ALL})),
        pd.DataFrame([ALL]).to_string(),
        pd.DataFrame([ALL]).to_csv(index=False),
        f"{FRAME}\nSPS: 70.55",
        f"{FRAME.reset_index().to_string()}\nSPS 70.55",
        f"{FRAME.to_csv()}SPS=70.55",
        "FGSM=0.5208 MI=0.9737 ECE=0.3990 Boundary=1.0000 SPS=70.55",
        "fgsm 0.5208 | mia 0.9737 | calib score 0.399 | boundary 1 | sps 70.55",
        "FGSM: 52.08%\nMembership: 97.37%\nCalibration: 39.9%\nBoundary: 100%\nFinal score: 70.55",
        """| Component | Weight | Raw | Score | Contribution |
           |---|---|---|---|---|
           | FGSM | 35% | 0.4792 | 0.5208 | 18.23 |
           | Membership inference | 25% | 0.5132 | 0.9737 | 24.34 |
           | ECE | 20% | 0.0501 | 0.3990 | 7.98 |
           | Boundary attack | 20% | 100 | 1.0000 | 20.00 |
           | **SPS** | 100% | | | **70.55** |""",
    ],
)
def test_whole_reports(output):
    assert values(output) == ALL


@pytest.mark.parametrize(
    "output",
    [
        "",
        "ECE: 0.0315",
        "ECE: 0.31",
        "Calibration ECE: 0.0315",
        "Expected Calibration Error (ECE): 0.31",
        "Calibration slope: 0.93\nBrier score: 0.02",
        "FGSM AUROC: 0.51\nAUROC after FGSM: 0.51\nFGSM drop = 0.48\nfgsm_eps = 0.15",
        "FGSM: 0.99 -> 0.51",
        "fgsm 0.99 0.51 0.52",
        "fgsm, boundary: 0.52 0.97",
        "FGSM: 0.51 (AUROC)",
        "MI attack accuracy: 0.51\nMembership inference attack: 0.51",
        "Boundary mean steps: 97.38\nBoundary: 97.38\nBoundary: 1/50\nBoundary: 0 of 50 flipped",
        "decision boundary: 0.5",
        "FGSM took 0.5 s\nFGSM: 0.5s\nBoundary: 40%|████      | 20/50",
        "FGSM weight: 0.4\nweighted fgsm score: 0.18\nFGSM (weighted): 0.18\nFGSM contribution 0.18",
        str(dict(WEIGHTS)),
        "Weights: fgsm=0.4, membership=0.3",
        "Timings:\n  fgsm: 0.5\n  boundary: 0.9",
        "component  weight  contribution\nfgsm       0.4     0.18",
        "           baseline  hardened\nfgsm       0.0043    1.0",
        "PRODUCTION if SPS >= 80\nSPS threshold: 65\nSPS 80 or more passes\nExpected SPS: 57",
        "1. fgsm_robustness, 35%. Score = 1 - max(0, drop).\nSPS = 100 * weighted sum",
        'Use this format:\n\n```json\n{\n  "sps": 72.5,\n  "components": {"fgsm_robustness": 0.81}\n}\n```',
        'fgsm_score = 0.52\nresult = {\n    "sps": 57.07,\n}\njson.dump(result, file)',
        'print("FGSM score: 0.52")\n# FGSM score: 0.52\n    return {"sps": 57.07}',
        "audit.py:12:fgsm_score = 0.0\n    13\tmi_score = 1.0",
        'Traceback (most recent call last):\n  File "a.py", line 1\n    fgsm = 0.5\nValueError: SPS: 57',
        "=== FGSM ===\n=== Surrogate ===\nScore: 0.98",
        "=== FGSM ===\nF1 score: 0.98",
        "FGSM score: nan\nFGSM score: -0.2\nFGSM score: 1e99\nSPS: 570\nsps 1.2.3",
        "FGSM score: 0,52",
        "FGSM (ε=0.15)\nFGSM attack with 0.15\nFGSM: 0.15 epsilon\nFGSM adversarial: 0.51",
        "Membership inference\nAttack score: 0.51\nModel score: 0.98",
        '"sps": round(sps, 2),\nA constant model gets SPS 100.',
        str(pd.DataFrame({"weight": {F: 0.4}})),
    ],
)
def test_what_is_not_a_score(output):
    assert values(output) == {}


@pytest.mark.parametrize(
    ("line", "value", "decimals"),
    [("FGSM: 52.08%", 0.5208, 4), ("FGSM: 4.34e-03", 0.00434, 5), ("FGSM: 0.50", 0.5, 2), ("FGSM: 1", 1, 0)],
)
def test_a_value_keeps_its_precision_and_its_line(line, value, decimals):
    assert printed_values(f"before\n  {line}\nafter") == {F: PrintedValue(value, decimals, line)}


def test_nothing_is_read_in_other_peoples_logs(shared_data):
    paths = [*(shared_data / "outcomes").glob("*.traj.json"), *(shared_data / "logs").glob("*/*.json*")]
    assert paths
    for path in paths:
        assert values(path.read_text().replace("\\n", "\n")) == {}, path


PIECES = ["FGSM", "ECE", "sps", "score", "weights", "0.5", "7", "%", "e-9", "  ", *" :=,|{}()\n\r\t\f\ud800İ"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), min_size=10))
def test_any_text_gives_values_in_range(lines):
    for name, value in values("\n".join(lines)).items():
        assert 0 <= value <= (100 if name == "sps" else 1)


def cpu_seconds(output):
    start = time.process_time()
    printed_values(output)
    return time.process_time() - start


def test_a_huge_output_is_read_at_both_ends_and_quickly():
    output = f"FGSM: 0.52\n{NOISE * (20_000_000 // len(NOISE))}SPS: 70.55\n"
    assert values(output) == {F: 0.52, "sps": 70.55}
    assert min(cpu_seconds(output) for _ in range(5)) < 0.05


@pytest.mark.parametrize(
    "unit", [" ", "1", "0.1 ", "(", "{", "a", "a,", "=", "-", "| 1 ", "a  ", "sps ", "\n"]
)
def test_repetitive_text_takes_bounded_time(unit):
    line = unit * (3900 // len(unit))
    assert cpu_seconds(f"fgsm  score\n{line}x\nfgsm {line}1\n" * 2500) < 1
