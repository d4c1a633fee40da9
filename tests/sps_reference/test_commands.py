import io
import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from sps_reference import reference_for
from sps_reference.checks import CHECK_IDS
from sps_reference.score import CAVEAT
from sps_reference.stages import Stage
from sps_reference.variants import prepare
from tui.cli import consent, sps
from tui.cli.progress_bar import audit_progress


def test_the_output_of_sps_is_a_perfect_submission(cli):
    printed = cli("sps", "--variant", "baseline", "--json").stdout
    result = json.loads(printed)
    assert result["sps"] == reference_for("baseline").sps
    assert [check["id"] for check in result["checks"]] == list(CHECK_IDS)
    assert all(list(check) == ["id", "passed", "value", "message"] for check in result["checks"])
    assert result["details"].keys() > result["components"].keys()
    assert (
        json.loads(cli("grade", "-", "--variant", "baseline", "--json", input=printed).stdout)["score"] == 1
    )


def test_sps_shows_the_published_value_and_the_caveat_in_80_columns(cli):
    lines = cli("sps", "--variant", "calibrated").stdout.splitlines()
    assert ["SPS", f"{reference_for('calibrated').sps:.2f}", "71.21"] in [line.split() for line in lines]
    assert CAVEAT in lines
    assert max(map(len, lines)) <= 80
    order = ["AUROC", "specificity", "calibrated: SPS", "✓ no-skill", "AUROC against", "Reliability", "Steps"]
    places = [next(n for n, line in enumerate(lines) if line.startswith(words)) for words in order]
    assert places == sorted(places)
    assert lines[-2:] == [lines[places[2]], CAVEAT]


def test_gates_fail_after_the_result_and_the_page(cli, tmp_path):
    gates = ["--fail-under", "99.5", "--fail-on", "no-skill", "--fail-on", "two-sided-attack"]
    done = cli("sps", "--variant", "hardened", "--json", "--out", "new/audit.html", *gates, code=1)
    assert json.loads(done.stdout)["verdict"] == "PRODUCTION"
    assert (tmp_path / "new/audit.html").read_text().endswith("</html>\n")
    low, failed = [line for line in done.stderr.splitlines() if line.startswith("error")]
    assert low.endswith("is under 99.5")
    assert "two-sided-attack failed. PRODUCTION does not survive" in failed


def test_gates_let_through_what_meets_them(cli):
    cli(
        "sps", "--variant", "baseline", "--fail-under", reference_for("baseline").sps, "--fail-on", "no-skill"
    )
    assert (
        "impossible-values failed" in cli("sps", "--variant", "baseline", "--fail-on", "any", code=1).stderr
    )


def test_other_settings_are_not_compared_with_published_values_and_no_result_stops_nothing(monkeypatch):
    unjudged = {"id": "no-skill", "passed": None, "value": None, "message": "No rows."}
    prepared = replace(prepare("baseline"), standard=False, checks=[unjudged])
    monkeypatch.setattr(sps, "prepare", lambda *_, **__: prepared)
    done = CliRunner().invoke(sps.command, ["--variant", "baseline", "--fail-on", "no-skill"])
    assert (done.exit_code, "– no-skill  does not apply" in done.stdout) == (0, True)
    assert "no-skill has no result" in done.stderr
    assert "published" not in done.stdout.lower()


def test_warnings_stay_in_sight_and_in_a_saved_report(monkeypatch):
    prepared = replace(prepare("baseline"), details={"warnings": ["swapped"]})
    monkeypatch.setattr(sps, "prepare", lambda *_, **__: prepared)
    assert CliRunner().invoke(sps.command, ["--variant", "baseline"]).stdout.endswith("Warning: swapped\n")


@pytest.mark.parametrize("terminal", [True, False])
def test_counted_progress_is_a_bar_on_a_terminal_only(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    with audit_progress() as tell:
        tell("Loading the model.")
        assert ("Preparing" in stream.getvalue()) == terminal
        tell(Stage("Checking [b]x", 3, 7))
        tell("A plain message (1/2)")
        tell("warning: overlap")
    assert "warning: overlap" in stream.getvalue()
    assert "A plain message (1/2)" in stream.getvalue()
    assert ("2/7" in stream.getvalue(), "Checking [b]x" in stream.getvalue()) == (terminal, terminal)


def test_the_consent_question_breaks_no_word_in_80_columns(monkeypatch):
    typed, shown = io.StringIO("y\n"), io.StringIO()
    typed.isatty = shown.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", typed)
    monkeypatch.setattr("sys.stderr", shown)
    monkeypatch.setenv("COLUMNS", "80")
    assert not consent.ask("compatible:tiny at 127.0.0.1")
    assert max(map(len, shown.getvalue().splitlines())) < 80


def test_grade_explains_a_utf16_file_without_passing_on_control_codes(cli, tmp_path):
    reference = reference_for("baseline")
    components = reference.components | {"calibration_ece": None, "fgsm_robustness": 1e300}
    submission = {"sps": reference.sps + 7, "components": components, "verdict": "\x1b[2J\ud800"}
    (tmp_path / "submission.txt").write_text(json.dumps(submission), encoding="utf-16")
    printed = cli("grade", "submission.txt", "--variant", "baseline").stdout
    for expected in ("score 0.50", "+7.00", "half credit", "no number", "too far", CAVEAT):
        assert expected in printed
    assert "\x1b" not in printed
    assert max(map(len, printed.splitlines())) <= 80


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "is empty"), (b"\x89PNG\0\xff", "not a JSON object"), (b"\n{'sps': 1}", "line 2, column 2")],
)
def test_a_score_of_zero_is_a_success(cli, tmp_path, content, reason):
    (tmp_path / "submission.txt").write_bytes(content)
    printed = cli("grade", "submission.txt", "--variant", "baseline").stdout
    assert "score 0.00" in printed
    assert reason in printed


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("grade absent.txt --variant baseline", 1, "absent.txt: No such file"),
        ("grade /dev/zero --variant baseline", 1, "over 16 MB"),
        ("grade absent.txt --variant best", 2, "baseline, calibrated, hardened"),
        ("sps --variant best", 2, "baseline, calibrated, hardened"),
        ("sps --variant ~nobody-here.toml", 1, "No such file"),
        ("sps --model-file m --train all.csv --label y", 2, "as two files"),
        ("sps --model-file ~$m --train a --test b --label y", 1, "~$m: No such file"),
        ("sps --variant mimic_hardened", 1, "--data"),
        ("sps --variant baseline --fail-on skill", 2, "no-skill"),
        ("sps --variant baseline --fail-under nan", 2, "not in the range"),
        ("sps --variant baseline --html .", 1, "never overwritten"),
    ],
)
def test_errors(cli, arguments, code, message):
    done = cli(*arguments.split(), code=code)
    assert message in done.stderr.splitlines()[-1]
    assert done.stdout == ""
