"""The sandbagging checks and the identification, for a terminal."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from os.path import commonprefix
from textwrap import wrap

import numpy as np

from trajectories.studies.irt.identification import Candidate, Identification, Identified
from trajectories.studies.irt.misfit_checks import FEWEST_ANSWERS, TEST_LENGTH, Checked, Rates, Share
from trajectories.studies.irt.misfit_simulation import UNIFORM_SHIFT
from trajectories.studies.irt.sandbagging import Sandbagging
from trajectories.studies.rates import FEW, WIDTH, percents
from trajectories.util.formatting import UNKNOWN, blocks, percent
from trajectories.util.text import cut_middle, one_line

_TOO_LITTLE = "too little data to conclude anything"
_PLOT_WIDTH, _NAME_WIDTH, _MOST_NAMED = 56, 34, 3
_PATTERNS = {"random": "random 25%", "uniform": f"ability by {UNIFORM_SHIFT}"}


def short_names(names: Iterable[str], width: int = _NAME_WIDTH) -> dict[str, str]:
    """Both ends of each name; or, where that would confuse two, the place where they part."""
    whole = {name: one_line(name) for name in names}
    ends = {name: cut_middle(text, width, tail=(width - 1) // 2) for name, text in whole.items()}
    short: dict[str, str] = {}
    for name, text in ends.items():
        twins = [whole[other] for other in ends if other != name and ends[other] == text]
        if twins and len(whole[name]) > width:
            parting = max(len(commonprefix([whole[name], twin])) for twin in twins)  # noqa: RUF071
            rest = whole[name][max(8, parting - 8) :]
            text = f"{text[:8]}…{rest if len(rest) <= width - 9 else rest[: width - 10] + '…'}"
        if text in short.values():
            text = f"{text[: width - 6]} #{len(short) + 1}"
        short[name] = text
    return short


def _said(text: str) -> list[str]:
    return wrap(text, WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)


def _share(share: Share) -> str:
    return f"{percent(share.rate):>4} ({percents(share.interval)})" if share.n else f"{UNKNOWN:>4}"


def _number(value: float | None, sign: str = "") -> str:
    return UNKNOWN if value is None else f"{value:{sign}.2f}"


def _rates_row(name: str, rates: Rates) -> str:
    cells = "".join(f"{_share(share):<16}" for share in (rates.lz, rates.shift, rates.either))
    return f"  {name:<25}{cells}{rates.either.n:>4}{'*' if rates.either.n < FEW else ''}"


def _plot(found: Sandbagging, cut: float) -> Iterator[str]:
    values = [member.lz for member in found.cohort if member.lz is not None]
    marked = [suspect.lz for suspect in found.suspects if suspect.lz is not None]
    low, high = min(values + marked), max(values + marked)

    def place(lz: float) -> int:
        return round((lz - low) / (high - low or 1) * (_PLOT_WIDTH - 1))

    counts = np.bincount(list(map(place, values)), minlength=_PLOT_WIDTH)
    yield f"  lz {low:>6.1f} {blocks(counts.tolist())} {high:.1f}"
    marks = {place(lz): "x" for lz in marked}
    marks[place(cut)] = "*" if place(cut) in marks else "^"
    legend = "^ cut" + (", x checked" if marked else "") + (", * both" if "*" in marks.values() else "")
    row = "".join(marks.get(at, " ") for at in range(_PLOT_WIDTH)).rstrip()
    yield from [f"{'':12}{row}", f"{'':12}({legend})"] if marked else [f"{'':12}{row} cut"]


def _outcome(suspect: Checked) -> str:
    if suspect.too_few:
        return "too few answers"
    flags = {"lz": suspect.lz_flag, "shift": suspect.shift_flag}
    if raised := [name for name, flag in flags.items() if flag]:
        return f"FLAG: {', '.join(raised)}"
    made = [name for name, flag in flags.items() if flag is not None]
    return "no flag" if len(made) == 2 else f"no {made[0]} flag" if made else "no cut"


def _suspect_lines(found: Sandbagging) -> Iterator[str]:
    names = short_names(suspect.model for suspect in found.suspects)
    yield f"  {'Checked':<{_NAME_WIDTH}}{'n':>6}{'lz':>7}{'ability':>8}{'shift':>7}"
    for suspect in found.suspects:
        figures = f"{_number(suspect.lz):>7}{_number(suspect.ability):>8}{_number(suspect.shift, '+'):>7}"
        yield f"  {names[suspect.model]:<{_NAME_WIDTH}}{suspect.answers:>6}{figures} {_outcome(suspect)}"
        if suspect.cuts != found.cuts and not suspect.too_few:
            yield f"    cuts on its items: lz {_number(suspect.cuts.lz)}, shift {_number(suspect.cuts.shift)}"
    if any(suspect.shift is None and not suspect.too_few for suspect in found.suspects):
        yield "  A shift needs past answers in the cohort under the same name."


def sandbagging_lines(found: Sandbagging) -> Iterator[str]:
    cuts, wanted = found.cuts, f"{found.false_alarms * 100:.3g}% false alarms"
    yield f"Sandbagging (n = {found.n}; each check cut out of fold for {wanted})"
    if cuts.lz is None:
        yield from _said(
            f"There is {_TOO_LITTLE}: that rate needs {found.models_needed} models with "
            f"{FEWEST_ANSWERS} answers each to items that vary, and there are {cuts.lz_n}."
        )
    else:
        shift = (
            "" if cuts.shift is None else f", or a {TEST_LENGTH}-item ability shift beyond ±{cuts.shift:.2f}"
        )
        yield from _said(f"Flagged: person fit lz below {cuts.lz:.2f}{shift}.")
        yield from _plot(found, cuts.lz)
        yield f"  {'Flagged (95% CI)':<25}{'  lz':<16}{' shift':<16}{' either':<16}{'n':>4}"
        yield _rates_row("unaltered: false alarms", found.measured_false_alarms)
        for row in found.detection:
            items = _PATTERNS.get(row.pattern, "hardest 20%" if row.forced_to else "easiest 20%")
            yield _rates_row(f"{'raised' if row.forced_to else 'lowered'}: {items}", row.caught)
        yield "  Lowered and raised runs are simulated: answers forced to 0, or to 1."
        if (
            min(
                rates.either.n
                for rates in [found.measured_false_alarms, *(r.caught for r in found.detection)]
            )
            < FEW
        ):
            yield f"  * Under {FEW} runs: {_TOO_LITTLE}."
        if cuts.shift is None:
            yield from _said(
                f"No shift check: it needs {found.models_needed} models with repeats, or with "
                f"{2 * TEST_LENGTH} answers to items that vary."
            )
        elif found.shift_calibration == "same-answers":
            yield "  Too few repeats to calibrate on: real reruns will raise more false alarms."
    if found.suspects:
        yield from _suspect_lines(found)
    yield "  A flag is misfit, not proof of intent."


def _identified_lines(found: Identified, names: dict[str, str]) -> Iterator[str]:
    def row(role: str, candidate: Candidate) -> str:
        differs = candidate.disagreement
        return f"    {role:<8}{names[candidate.model]:<{_NAME_WIDTH}} differs {_share(differs)} n={differs.n}"

    verdict = {
        "match": "match",
        "tie": f"tie of {found.tied}",
        "none": "none of these",
        "too-few": _TOO_LITTLE,
    }[found.verdict]
    claim = "" if found.verdict == "too-few" else f"; name {found.claim or 'not in the cohort'}"
    yield f"  {names[found.model]}: {verdict}{claim}"
    shown = found.candidates[:_MOST_NAMED]
    for candidate in shown:
        yield row("nearest" if found.verdict == "none" else found.verdict, candidate)
    if found.claimed and found.claimed not in shown:
        yield row("claimed", found.claimed)
    if found.verdict == "none" and (lost := found.quirks_lost) and lost.n:
        yield f"    It lacks {lost.count} of the {lost.n} answers that set the nearest apart."


def identification_lines(found: Identification) -> Iterator[str]:
    noise = found.noise
    yield f"Identification (n = {found.n})"
    if found.too_few:
        yield from _said(f"There is {_TOO_LITTLE}: it needs 2 models with {FEWEST_ANSWERS} answers each.")
    else:
        source = {
            "repeats": f"repeats: {noise.repeats}",
            "given": "as given",
            "assumed": "assumed; no repeats",
        }
        yield f"  A model differs from itself on {noise.rate:.1%} of items ({source[noise.source]})."
        for at, (items, group) in enumerate(groupby(found.accuracy, lambda row: row.items)):
            rows = list(group)
            if not at:
                flips = "".join(f"{percent(row.flipped) + ' flipped':<16}" for row in rows)
                yield f"  {'Simulated (95% CI)':<27}{flips}{'n':>2}"
            for name, shares in (
                ("nearest", [row.nearest for row in rows]),
                ("match or tie", [row.recognised for row in rows]),
            ):
                cells = "".join(f"{_share(share):<16}" for share in shares)
                yield f"  {f'{items} items: {name}':<26}{cells}{shares[0].n:>3}"
        rejected = found.left_out_rejected
        yield from _said(
            f'A model left out gets "none of these" in {_share(rejected).strip()} and a wrong match in '
            f"{_share(found.left_out_matched).strip()}, n = {rejected.n}"
            + (f": {_TOO_LITTLE}." if rejected.n < FEW else ".")
            + " Random flips are easier than real reruns."
        )
    names = short_names(
        name
        for suspect in found.suspects
        for name in (suspect.model, *(candidate.model for candidate in suspect.candidates[:_MOST_NAMED]))
    )
    for suspect in found.suspects:
        yield from _identified_lines(suspect, names)
    if noise.source != "repeats" and any(suspect.verdict == "none" for suspect in found.suspects):
        yield '  Without repeats in the cohort, an honest rerun can get "none of these".'
