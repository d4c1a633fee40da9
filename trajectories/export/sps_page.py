"""Writes the audit of a model as one HTML page for a review board, from `templates/audit.html`."""

from collections.abc import Iterator, Mapping

from sps_reference.assessment.result import CAVEAT as ASSESSMENT_CAVEAT
from sps_reference.assessment.result import NOT_RECOMMENDED, PRODUCTION
from sps_reference.checks import QUESTIONS
from sps_reference.checks import report as words
from sps_reference.checks.report import Report
from sps_reference.score import CAVEAT
from trajectories.export import sps_charts, svg
from trajectories.export.page import render_page
from trajectories.util.text import one_line

# The CSS class for a check's result, for the outcome of a part of the assessment, and for a verdict.
_TONES: dict[object, str] = {
    **dict.fromkeys((True, "passed", PRODUCTION), "good"),
    **dict.fromkeys((False, "failed", NOT_RECOMMENDED), "bad"),
    **dict.fromkeys((None, "inconclusive"), "muted"),
}
_PLAIN_NAMES = {
    "fgsm_robustness": "Resistance to altered inputs",
    "membership_inference_resistance": "Privacy of training patients",
    "calibration_ece": "Honest probabilities",
    "boundary_attack_resistance": "Distance to another decision",
}
_METHOD = {
    "fgsm_robustness": "Every measurement of a sample of test patients is "
    "moved by a small amount, ε, in the direction that a simple stand-in model finds most misleading. The "
    "score falls with the AUROC that is lost.",
    "membership_inference_resistance": "An attacker, taught on stand-in "
    "models, guesses from the model's output who was in its training data. Guessing at chance scores 1.",
    "calibration_ece": "Predicted risks are compared with observed rates in ten "
    "bins. The score is 1 minus 12 times the mean gap, the expected calibration error (ECE).",
    "boundary_attack_resistance": "Patients' measurements walk in small "
    "steps toward a patient with the other prediction. More steps to change it give a higher score.",
}
_CONSEQUENCES = {
    "no-skill": "The predictions may be no better than chance.",
    "two-sided-attack": "The model is easier to mislead than its score says.",
    "impossible-values": "The part of the score about altered inputs may not apply to real patients.",
    "boundary-saturated": "The part of the score about distance to another decision is probably too kind.",
    "ece-weights": "The part of the score about honest probabilities is miscounted.",
    "loss-attack": "Someone could tell which patients the model was trained on.",
    "verdict-stability": "Other patients could give another verdict.",
}


def sps_page(report: Report, records: Mapping[str, Mapping[str, object]], about: str = "") -> Iterator[bytes]:
    """Yield the page. `records` are titled lists of the settings, versions and hashes behind the result."""
    robustness = report.assessment.robustness if report.assessment else None
    return render_page(
        "audit.html",
        stylesheet="audit.css",
        title=f"Security audit of {one_line(report.name)}",
        about=about,
        report=report,
        records=records,
        component_rows=[[_PLAIN_NAMES.get(name, name), *cells] for name, *cells in report.component_table()],
        budgets={name: f"±{size:g}" for name, size in robustness.budgets.items()} if robustness else {},
        plots=_plots(report),
        words=words,
        questions=QUESTIONS,
        consequences=_CONSEQUENCES,
        methods=_METHOD,
        plain_names=_PLAIN_NAMES,
        tones=_TONES,
        caveat=CAVEAT,
        assessment_caveat=ASSESSMENT_CAVEAT,
    )


def _plots(report: Report) -> Iterator[tuple[str, svg.Chart, str]]:
    """Yield the title, chart and caption of each plot that the report has figures for."""
    if report.curve:
        yield words.CURVE_TITLE, sps_charts.curve_chart(report.curve), words.CURVE_NOTE
    if report.reliability:
        yield (
            words.RELIABILITY_TITLE,
            sps_charts.reliability_chart(report.reliability),
            words.RELIABILITY_NOTE,
        )
    if report.flips:
        yield words.FLIPS_TITLE, sps_charts.flips_chart(report.flips), words.FLIPS_NOTE
