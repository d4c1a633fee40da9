"""Lays out the three plots of the audit page. They hold figures only, and no names."""

from collections.abc import Iterable, Mapping

from sps_reference.checks.figures import AttackCurve, Flips, Reliability
from trajectories.export import svg

_WIDTH, _HEIGHT = 430, 270
_LEFT, _RIGHT, _TOP, _BASE = 50, 412, 36, 226
_SHARES = {fifth / 5: f"{fifth / 5:g}" for fifth in range(6)}


def curve_chart(curve: AttackCurve) -> svg.Chart:
    last = len(curve.auroc) - 1
    shapes = [_line([(index / last, auroc) for index, auroc in enumerate(curve.auroc)], "line")]
    for x, name in ((0.25, "opposite"), (0.5, "clean"), (0.75, "scored")):
        auroc = curve.auroc[round(x * last)]
        shapes += [_line([(x, 0), (x, 1)], "guide"), _dot(x, auroc)]
        shapes.append(svg.text(_x(x), _TOP - 12, f"{name} {auroc:.2f}", "value"))
    ticks = {(k + 2) / 4: f"{k * curve.epsilon:+.3g}" if k else "0" for k in range(-2, 3)}
    return _chart("ε, in each column's own units", ticks, "AUROC", _SHARES, shapes)


def reliability_chart(diagram: Reliability) -> svg.Chart:
    shapes = [_line([(0, 0), (1, 1)], "guide")]
    for each in diagram.bins:
        label = svg.text(_x(each.predicted), _y(each.observed) - 9, f"{each.rows:,}", "value")
        shapes += [_dot(each.predicted, each.observed), label]
    return _chart("predicted risk (numbers are rows in the bin)", _SHARES, "share positive", _SHARES, shapes)


def flips_chart(flips: Flips) -> svg.Chart:
    most = max(1, *(max(each.own_units, each.deviations) for each in flips.bins))
    shapes = [svg.text(_x(0.5), 12, "■ own units  □ standard deviations")]
    ticks, slot = {}, 1 / len(flips.bins)
    for index, (label, each) in enumerate(zip(flips.labels(), flips.bins, strict=True)):
        ticks[(index + 0.5) * slot] = label
        for offset, count, css_class in ((0.16, each.own_units, ""), (0.52, each.deviations, "hollow")):
            left, top, width = _x((index + offset) * slot), _y(count / most), 0.32 * slot * (_RIGHT - _LEFT)
            shapes.append(svg.rect(left, top, width, _BASE - top, css_class))
            shapes.append(svg.text(left + width / 2, top - 4, str(count), "value"))
    return _chart("steps", ticks, "walks", {0: "0", 1: str(most)}, shapes)


def _chart(
    x_title: str,
    x_ticks: Mapping[float, str],
    y_title: str,
    y_ticks: Mapping[float, str],
    shapes: list[svg.Shape],
) -> svg.Chart:
    """Put the shapes in a frame with axes. Ticks are keyed by their position, from 0 to 1."""
    frame = []
    for y, tick in y_ticks.items():
        frame += [_line([(0, y), (1, y)]), svg.text(_LEFT - 8, _y(y) + 4, tick, "axis")]
    frame += [svg.text(_x(x), _BASE + 18, tick) for x, tick in x_ticks.items()]
    frame += [svg.text(_x(0.5), _HEIGHT - 6, x_title), svg.text(12, _y(0.5), y_title, vertical=True)]
    return svg.Chart(f"{y_title} against {x_title}", _WIDTH, _HEIGHT, frame + shapes)


def _x(share: float) -> float:
    return _LEFT + share * (_RIGHT - _LEFT)


def _y(share: float) -> float:
    return _BASE - share * (_BASE - _TOP)


def _line(points: Iterable[svg.Point], css_class: str = "") -> svg.Shape:
    return svg.line([(_x(x), _y(y)) for x, y in points], css_class)


def _dot(x: float, y: float) -> svg.Shape:
    return svg.dot(_x(x), _y(y))
