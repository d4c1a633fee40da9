"""Draws the checks' three plots in characters. Shape carries the meaning, so they need no colour."""

from sps_reference.checks import report as words
from sps_reference.checks.figures import AttackCurve, Flips, Reliability
from sps_reference.checks.report import Report
from trajectories.util import formatting
from trajectories.util.formatting import block
from tui.widgets.rows import Row, Span, wrap_rows

_AXIS = 6
_WIDEST = 100


def plot_rows(report: Report, width: int, height: int = 9) -> list[Row]:
    """Draw the plots. `height` is that of each plot's area, and must be odd so that 0.5 has a row."""
    area = max(30, min(width, _WIDEST) - _AXIS)
    plots = (
        (words.CURVE_TITLE, words.CURVE_NOTE, report.curve and _curve(report.curve, area, height)),
        (
            words.RELIABILITY_TITLE,
            words.RELIABILITY_NOTE,
            report.reliability and _reliability(report.reliability, area, height),
        ),
        (words.FLIPS_TITLE, words.FLIPS_NOTE, report.flips and _flips(report.flips, area)),
    )
    rows: list[Row] = []
    for title, note, drawn in plots:
        if drawn:
            rows += [[], [Span(title, "strong")], *wrap_rows(note, "muted", width), *drawn]
    return rows[1:]


def _axis(level: int, height: int) -> Row:
    tick = {0: "0", height // 2: "0.5", height - 1: "1"}.get(level, "")
    return [Span(f"{tick:>{_AXIS - 2}} ", "muted"), Span("┤" if tick else "│", "faint")]


def _ruler(labels: list[tuple[int, str]], width: int, title: str = "", role: str = "muted") -> Row:
    """Draw an axis with each label centred on its column, or as near as the previous label allows."""
    line = ""
    for column, label in labels:
        start = max(0, min(column - len(label) // 2, width - len(label)))
        line = (line and f"{line} ").ljust(start) + label
    return [Span(f"{title:>{_AXIS - 2}}  ", "muted"), Span(line, role)]


def _curve(curve: AttackCurve, area: int, height: int) -> list[Row]:
    count = len(curve.auroc)
    bar, middle = max(1, area // count), count // 2
    marks = {count // 4: "opposite", middle: "clean", count - 1 - count // 4: "scored"}
    rows = []
    for level in reversed(range(height)):
        row = _axis(level, height)
        for index, auroc in enumerate(curve.auroc):
            glyph = block(max(1, round(8 * height * auroc)) - 8 * level)
            row.append(Span(glyph * bar, "key" if index in marks else "secondary"))
        rows.append(row)
    ticks = {
        index: f"{2 * curve.epsilon * (index - middle) / middle:+.3g}" if index != middle else "0"
        for index in (0, *marks, count - 1)
    }
    values = {index: f"{curve.auroc[index]:.2f}" for index in marks}
    lines = ((ticks, "ε", "muted"), (marks, "", "primary"), (values, "", "primary"))
    return rows + [
        _ruler([(index * bar + bar // 2, text) for index, text in labels.items()], bar * count, title, role)
        for labels, title, role in lines
    ]


def _reliability(diagram: Reliability, area: int, height: int) -> list[Row]:
    last = min(area - 1, 80) // 10 * 10
    grid = [[Span(" ")] * (last + 1) for _ in range(height)]
    for level in range(height):
        grid[level][round(last * level / (height - 1))] = Span("·", "muted")
    counts = []
    for each in diagram.bins:
        grid[round(each.observed * (height - 1))][round(each.predicted * last)] = Span("●", "key")
        counts.append((round(each.predicted * last), formatting.tokens(each.rows)))
    return [
        [Span("share positive    ● a bin    · the diagonal", "muted")],
        *([*_axis(level, height), *grid[level]] for level in reversed(range(height))),
        _ruler([(last * fifth // 5, f"{fifth / 5:g}") for fifth in range(6)], last + 1, "risk"),
        _ruler(counts, last + 1, "rows", "primary"),
    ]


def _flips(flips: Flips, area: int) -> list[Row]:
    side = (area + _AXIS - 9) // 2
    most = max(1, *(max(each.own_units, each.deviations) for each in flips.bins))

    def bar(count: int, role: str) -> Row:
        length = max(count > 0, round((side - 6) * count / most))
        return [
            Span("│", "faint"),
            Span("█" * length, role),
            Span(f" {count or ''}".ljust(side - 1 - length)),
        ]

    rows = [[Span(f"{'steps':>7}  {'own units':<{side}}standard deviations", "muted")]]
    for label, each in zip(flips.labels(), flips.bins, strict=True):
        rows.append(
            [Span(f"{label:>7} ", "muted"), *bar(each.own_units, "key"), *bar(each.deviations, "secondary")]
        )
    return rows
