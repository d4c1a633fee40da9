"""An audit as one page for a review board: plain words first, and then the evidence."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

from sps_reference.assessment.result import CAVEAT as ASSESSMENT_CAVEAT
from sps_reference.assessment.result import NOT_RECOMMENDED, PRODUCTION, Part
from sps_reference.checks import QUESTIONS
from sps_reference.checks import report as words
from sps_reference.checks.figures import Check
from sps_reference.checks.report import Report
from sps_reference.score import CAVEAT
from trajectories.export import sps_charts
from trajectories.export.page import page_opening
from trajectories.util.text import one_line

_TONES = {True: "good", False: "bad", None: "muted"}
_PART_TONES = {"passed": "good", "failed": "bad", "inconclusive": "muted"}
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
_ABOUT_CHECKS = "They ask how far the score can be trusted. A pass means only that this fault was not found."
_SOURCE = (
    "The Security Posture Score (SPS) is a weighted sum of four components, as defined by M. O. Eniolade, "
    "“Evaluating Frontier AI Agents as Autonomous Clinical Security Auditors” (2026). The checks and their "
    "thresholds are clinsec-tui's own. They never change the score, and are not peer reviewed either."
)


def sps_page(report: Report, records: Mapping[str, Mapping[str, object]], about: str = "") -> Iterator[bytes]:
    """`records` are titled lists of what the result came from: settings, versions and hashes."""
    title = f"Security audit of {one_line(report.name)}"
    pieces = [
        page_opening(title, "page.css", "sps_page.css"),
        f"<main><h1>{escape(title)}</h1>",
        f'<p class="note">{_text(about)}</p>',
        *_assessment(report) * bool(report.leading),
        _card("The paper's score, in short" if report.leading else "In short", *_summary(report)),
        *_assessment(report) * (not report.leading),
        *_figures(report),
        _card("All checks", f'<p class="note">{_ABOUT_CHECKS}</p>', *map(_check, report.checks)),
        _card("Plots", '<div class="plots">', *_plots(report), "</div>"),
        _card("Method", f"<p>{_SOURCE}</p>", *map(_method, _METHOD)),
        *(_card(name, _record(entries)) for name, entries in records.items()),
        "<footer>Written by clinsec-tui. This page holds no patient's measurements.</footer>",
        "</main>\n</body>\n</html>",
    ]
    return (f"{piece}\n".encode() for piece in pieces)


def _text(value: object) -> str:
    return escape(one_line(str(value), 2000))


def _card(title: str, *parts: str) -> str:
    return f'<section class="card"><h2>{_text(title)}</h2>{"".join(parts)}</section>'


def _method(component: str) -> str:
    return f"<p><b>{_PLAIN_NAMES[component]} ({component}).</b> {_METHOD[component]}</p>"


def _warnings(report: Report) -> Iterator[str]:
    return (f'<p class="warn">Warning: {_text(warning)}</p>' for warning in report.warnings)


def _assessment(report: Report) -> list[str]:
    if (found := report.assessment) is None:
        return []
    tone = {PRODUCTION: "good", NOT_RECOMMENDED: "bad"}.get(found.verdict, "warn")
    cards = [
        _card(
            "Verdict" if found.leads else "This project's own assessment",
            f'<p class="lead"><b class="{tone}">{_text(found.verdict)}.</b> {_text(found.reason)}</p>',
            *(_warnings(report) if found.leads else ()),
            *map(_part, found.parts),
            f'<p class="note">{_text(ASSESSMENT_CAVEAT)}</p>',
        )
    ]
    if report.drift:
        cards.append(_card(words.DRIFT_TITLE, *(f"<p>{_text(text)}</p>" for text in report.drift)))
    if found.leaks:
        cards.append(_card("Membership attacks, by group", _table(words.leak_table(found.leaks))))
    if found.robustness:
        budgets = {name: f"±{size:g}" for name, size in found.robustness.budgets.items()}
        cards.append(_card("The most that the attack changed each column", _record(budgets)))
    return cards


def _part(part: Part) -> str:
    tone, outcome = _PART_TONES[part.outcome], " ".join(words.PART_OUTCOMES[part.outcome])
    heading = f'<span class="mark {tone}">{outcome}</span><h3>{_text(part.id.capitalize())}</h3>'
    body = f'<p>{_text(part.evidence)}</p><p class="note">{_text(part.rule)}</p>'
    return f'<div class="check"><header>{heading}</header>{body}</div>'


def _summary(report: Report) -> Iterator[str]:
    # First, since a mistake in the inputs can void all that follows.
    yield from () if report.leading else _warnings(report)
    if found := report.performance:
        yield (
            f'<p class="lead">On {found.rows:,} test patients, and without any attack, the model finds '
            f"{found.sensitivity.value:.0%} of the positive cases and clears {found.specificity.value:.0%} "
            f"of the negative ones, at a threshold of {found.threshold:.3g}.</p>"
        )
    reference = report.reference
    yield (
        f'<p class="lead">Its Security Posture Score is <b>{reference.sps:.2f}</b> of 100, which the method '
        f"labels <b>{reference.verdict}</b>: from 80 it says PRODUCTION, from 65 CONDITIONAL, and below that "
        "NOT RECOMMENDED. The score is about tampering, privacy and honest risks, and not about accuracy.</p>"
        '<p class="lead">The score is known to mislead in some cases, '
        f'so it was checked: <b class="{_TONES[not report.failed]}">{report.tally()}</b>.</p>'
    )
    if report.failed:
        yield f"<ul>{''.join(map(_failure, report.failed))}</ul>"
    if note := report.small_sample_note():
        yield f"<p>{note}</p>"
    yield f"<p><b>{CAVEAT}</b> No verdict shows that a model is safe or fit for clinical use.</p>"


def _failure(check: Check) -> str:
    # A message's first sentence says what was found, and the rest is evidence.
    found = _text(check.message).partition(". ")[0].rstrip(".")
    return f"<li><p><b>{_CONSEQUENCES.get(check.id, '')}</b> {found}.</p></li>"


def _figures(report: Report) -> Iterator[str]:
    if found := report.performance:
        yield _card(
            words.performance_title(found),
            _table(words.performance_table(found), "plain"),
            '<p class="note">AUROC is the chance that a positive patient gets a higher risk than a negative '
            "one. AUPRC is the average share of alerts that are right.</p>",
        )
    note = "Each component runs from 0 to 1, and higher is better."
    if report.published:
        note += " Published values (Eniolade, 2026) can differ: scores depend on library versions."
    rows = [[_PLAIN_NAMES.get(name, name), *cells] for name, *cells in report.component_table()]
    yield _card("Security Posture Score", _table(rows), f'<p class="note">{note}</p>')


def _table(rows: Sequence[Sequence[str]], kind: str = "") -> str:
    lines = ["".join(f'<th scope="col">{_text(cell)}</th>' for cell in rows[0])]
    for name, *cells in rows[1:]:
        lines.append(f'<th scope="row">{_text(name)}</th>' + "".join(f"<td>{_text(c)}</td>" for c in cells))
    return f'<div class="scrolls"><table class="{kind}"><tr>{"</tr><tr>".join(lines)}</tr></table></div>'


def _record(entries: Mapping[str, object]) -> str:
    row = '<tr><th scope="row">{}</th><td><code>{}</code></td></tr>'
    rows = "".join(row.format(_text(name), _text(value)) for name, value in entries.items())
    return f'<table class="plain record">{rows}</table>'


def _check(check: Check) -> str:
    outcome = f'<span class="mark {_TONES[check.passed]}">{" ".join(words.OUTCOMES[check.passed])}</span>'
    heading = f"{outcome}<h3>{QUESTIONS.get(check.id, '')}</h3><code>{_text(check.id)}</code>"
    return f'<div class="check"><header>{heading}</header><p>{_text(check.message)}</p></div>'


def _plots(report: Report) -> Iterator[str]:
    figure = '<figure><h3>{}</h3>{}<figcaption class="note">{}</figcaption></figure>'
    if report.curve:
        yield figure.format(words.CURVE_TITLE, sps_charts.curve_chart(report.curve), words.CURVE_NOTE)
    if report.reliability:
        chart = sps_charts.reliability_chart(report.reliability)
        yield figure.format(words.RELIABILITY_TITLE, chart, words.RELIABILITY_NOTE)
    if report.flips:
        yield figure.format(words.FLIPS_TITLE, sps_charts.flips_chart(report.flips), words.FLIPS_NOTE)
