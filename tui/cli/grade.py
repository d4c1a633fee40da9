"""`grade`: grade a submission against the reference."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from sps_reference.grading import Grade, decode_submission, grade
from sps_reference.score import CAVEAT, COMPONENTS, Reference
from sps_reference.variants import prepare
from tui.cli import arguments, output, target_options
from tui.cli.progress_bar import audit_progress

MAX_BYTES = 16 * 2**20
_UNGRADED = {"empty": "the submission is empty", "invalid": "the submission is not a JSON object"}
_SPS_RESULTS = {1.0: "✓ in range", 0.5: "~ half credit", 0.0: "✗ too far"}


@click.command(epilog="FILE is the submission, or - for standard input.")
@click.argument("file", type=arguments.ANY_PATH)
@target_options.options
@arguments.as_json
def command(file: str, as_json: bool, **options: Any) -> None:
    """Grade a submission against the reference, from 0 to 1.

    The SPS earns 0.6 within 5 points of the reference, and half of that within 10. Each component earns 0.1
    within 0.10. The exit code is 0 whatever the score.

    \b
    Examples:
      clinsec-tui grade submission.txt --variant baseline
      cat submission.txt | clinsec-tui grade - --variant hardened --json
    """
    target, target_settings = target_options.pop_target(options)
    text = _read(file)
    with audit_progress() as progress:
        prepared = prepare(str(target), progress, target_settings, with_files=False)
    variant, reference = prepared.name, prepared.reference
    result = grade(text, reference)
    if as_json:
        context = {"variant": variant, "reference": reference.to_json(), "caveat": CAVEAT}
        output.say_json(result.to_json() | context)
    elif result.status in _UNGRADED:
        output.say(f"{variant}: score {result.score:.2f}; {_UNGRADED[result.status]}{_syntax_error(text)}")
    else:
        output.say(f"{variant}: score {result.score:.2f}\n")
        _print_comparison(result, reference)


def _read(file: str) -> str:
    if file == "-":
        content = sys.stdin.buffer.read(MAX_BYTES + 1)
    else:
        with Path(file).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise output.CommandError(
            f"{file}: over {MAX_BYTES >> 20} MB, but a submission is a small JSON object"
        )
    return decode_submission(content)


def _syntax_error(text: str) -> str:
    try:
        json.loads(text.rstrip() or "null", parse_int=float)
    except json.JSONDecodeError as error:
        return f" (line {error.lineno}, column {error.colno}: {error.msg})"
    except RecursionError:
        return " (it is nested too deeply)"
    return ""


def _print_comparison(result: Grade, reference: Reference) -> None:
    rows = [("", "submitted", "reference", "Δ", "")]
    for name in COMPONENTS:
        outcome = "✓ in range" if result.within_tolerance[name] else "✗ too far"
        rows.append(_row(name, result.components[name], reference.components[name], 4, outcome))
    rows.append(_row("SPS", result.sps, reference.sps, 2, _SPS_RESULTS[result.sps_credit]))
    output.say_table(rows, right={1, 2, 3})
    output.say()
    output.say_table(
        [
            ("submitted verdict", f"{(result.verdict or '–')[:40]} (not graded)"),
            ("reference verdict", reference.verdict),
        ]
    )
    output.say(CAVEAT)


def _row(
    name: str, value: float | None, expected: float, decimals: int, outcome: str
) -> tuple[str, str, str, str, str]:
    if value is None:
        return name, "–", f"{expected:.{decimals}f}", "–", "✗ no number"
    style = f".{decimals}f" if abs(value) < 1e6 else ".2e"
    return name, f"{value:{style}}", f"{expected:.{decimals}f}", f"{value - expected:+z{style}}", outcome
