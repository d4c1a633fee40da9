import subprocess
import sys

import pytest

from sps_reference import SpsError
from sps_reference.score import CAVEAT
from sps_reference.variants import prepare
from tests.tui.conftest import HOSTILE
from tests.tui.screens.driver import NARROW, driving
from trajectories import open_run
from trajectories.events import new_header
from tui.screens.checks import screen as checks_screen
from tui.screens.checks.screen import ChecksScreen


@pytest.fixture(scope="module")
def hardened():
    return prepare("hardened")


@pytest.fixture
def run_file(save, hardened):
    def write(variant="hardened", **reference):
        return save([new_header("a", variant=variant, reference=hardened.reference.to_json() | reference)])

    return write


def opened(path, size=(200, 60)):
    return driving(lambda: ChecksScreen(open_run(path)), size)


async def test_a_wide_screen_shows_it_all_with_performance_above_the_score(run_file, hardened):
    async with opened(run_file(checks=hardened.checks, details=hardened.details)) as screen:
        report, plots = screen.pane("report"), screen.pane("plots")
        assert report.index("specificity") < report.index("hardened: SPS") < report.index(CAVEAT)
        assert all(check["id"] in report for check in hardened.checks)
        assert all(words in plots for words in ("AUROC against ε", "Reliability", "never"))


async def test_a_narrow_screen_switches_between_checks_and_plots(run_file, hardened):
    async with opened(run_file(checks=hardened.checks, details=hardened.details), NARROW) as screen:
        assert ("✗ two-sided-attack" in screen.text, "AUROC against" in screen.text) == (True, False)
        await screen.press("tab")
        assert ("✗ two-sided-attack" in screen.text, "AUROC against" in screen.text) == (False, True)
        await screen.press("end")
        assert "never" in screen.text


async def test_absent_checks_are_computed_for_the_same_model_only(run_file):
    async with opened(run_file()) as screen:
        await screen.wait_for("computed here", "does not survive", "Reliability")
    async with opened(run_file(sps=12.5)) as screen:
        await screen.wait_for("is not the run's")
        assert "two-sided-attack" not in screen.text


async def test_a_failure_to_compute_is_shown(run_file, monkeypatch):
    def refuse(*_):
        raise SpsError("disk full")

    monkeypatch.setattr(checks_screen, "prepare", refuse)
    async with opened(run_file()) as screen:
        await screen.wait_for("failed: disk full")


@pytest.mark.parametrize("variant", ["own.toml", "mimic_hardened", None])
async def test_a_run_file_chooses_nothing_to_load(run_file, variant):
    async with opened(run_file(variant, checks="all fine", details=[1])) as screen:
        assert "To compute them, run `clinsec-tui sps`" in screen.text
        assert not hasattr(screen.app.screen, "_job")


async def test_a_run_without_a_reference_says_so(save):
    async with opened(save([new_header("a", variant="baseline")])) as screen:
        assert "no SPS reference" in screen.text


async def test_what_is_malformed_is_left_out_and_text_stays_text(run_file, hardened):
    checks = [{"id": "[b]x\x1b[2J", "passed": False, "value": 1, "message": HOSTILE}, 7, {"id": "half"}]
    details = hardened.details | {
        "performance": {"rows": "many"},
        "attack_curve": {"epsilon": 0.1, "auroc": [2.0] * 9},
        "reliability": {"bins": []},
        "steps_to_flip": {"bins": [{"last": None, "own_units": 0, "deviations": 0}]},
        "calibration_ece": {"ece": HOSTILE},
        "fgsm_robustness": None,
    }
    async with opened(run_file(HOSTILE, checks=checks, details=details)) as screen:
        assert all(words in screen.text for words in ("1 of 1 checks failed", "[b]x␛[2J", "Steps to flip"))
        assert not any(words in screen.text for words in ("\x1b", "AUPRC", "AUROC against", "Reliability"))


def test_it_imports_no_numerical_library():
    code = "import sys, tui.screens.checks.screen; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pandas", "scipy", "sklearn", "xgboost"} & set(loaded.split())
