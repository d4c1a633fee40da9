"""The agent's SPS values beside the reference, as of one turn."""

from typing import NamedTuple

from sps_reference.grading import is_within
from sps_reference.score import CAVEAT, Reference
from trajectories.analysis.sps_outcome import LABELS, sps_number, sps_value
from trajectories.analysis.sps_timeline import SpsState
from trajectories.util import formatting
from trajectories.util.text import one_line
from tui.widgets.pane import ShortPane
from tui.widgets.rows import Row, Span, fit, sentence, shorten

_PRINTED, _SUBMITTED = Span("○", "muted"), Span("●", "accent")
_MARK_ROLES = {"✓": "good", "½": "warn", "✗": "bad", "": "text"}
_FILE_STATES = {"empty": "empty file", "invalid": "not a JSON object", "graded": "submitted"}


class _Reading(NamedTuple):
    value: float | None
    origin: Span
    expected: float
    verdict: Span


def _reading(name: str, state: SpsState, reference: Reference) -> _Reading:
    value, submitted, expected, mark = sps_value(name, state, reference)
    origin = Span(" ") if value is None else _SUBMITTED if submitted else _PRINTED
    return _Reading(value, origin, expected, Span(mark or " ", _MARK_ROLES[mark]))


def digest(state: SpsState, reference: Reference, *, blind: bool = False) -> Row:
    """The pane in one line, for narrow terminals."""
    row = []
    for name, title in LABELS.items():
        reading = _reading(name, state, reference)
        row.append(Span(f" {title} ", "muted"))
        if reading.value is None:
            row.append(Span(f"{formatting.UNKNOWN} ", "muted"))
        elif blind:
            row += [reading.origin, Span(f" {sps_number(reading.value, name)} " if name == "sps" else " ")]
        else:
            value = f"{sps_number(reading.value, name)}/{reference.sps:.2f} " if name == "sps" else ""
            row += [reading.origin, Span(f" {value}"), reading.verdict, Span(" ")]
    return row


class SpsPane(ShortPane):
    def __init__(self, reference: Reference) -> None:
        super().__init__("SPS", id="sps")
        self.reference = reference
        self.state: SpsState | None = None
        self._turn = 0
        self._blind = False

    def set_blind(self, blind: bool) -> None:
        """Blind, the pane shows only the agent's own values."""
        self._blind = blind
        self.set_titles("SPS", "" if blind else "D: checks")

    def show(self, state: SpsState | None, turn: int) -> None:
        """`state` is None while the earlier turns are being read."""
        self.state, self._turn = state, turn
        if self.build_rows() != self._rows:
            self.redraw()

    def build_rows(self) -> list[Row]:
        if self.state is None:
            return [[Span("reading earlier turns…", "muted")]]
        state = self.state
        rows = [[Span(f"{'agent':>17}" + ("" if self._blind else f"{'ref':>8}{'Δ':>8}"), "muted")]]
        rows += [self._value_row(name, state) for name in LABELS]
        rows.append([_PRINTED, Span(" printed  ", "muted"), _SUBMITTED, Span(" submitted", "muted")])
        rows += [[], *self._standing(state), *self._printed_since(state), *self._verdicts(state)]
        return rows + sentence(CAVEAT, "muted", self.text_width)

    def _value_row(self, name: str, state: SpsState) -> Row:
        value, origin, expected, verdict = _reading(name, state, self.reference)
        shown, gap = formatting.UNKNOWN, ""
        if value is not None:
            shown, gap = sps_number(value, name), sps_number(value - expected, name, "+")
        role = "strong" if name == "sps" else "text"
        own = [
            Span(f"{LABELS[name]:<9}", role),
            origin,
            Span(f"{shown:>7}", "muted" if value is None else role),
        ]
        if self._blind:
            return own
        return [
            *own,
            Span(f"{sps_number(expected, name):>8}", "secondary"),
            Span(f"{gap:>8} ", verdict.role if verdict.role != "good" else "muted"),
            verdict,
        ]

    def _standing(self, state: SpsState) -> list[Row]:
        score = state.grade.score
        if score is None:
            unscored = [] if self._blind else [[Span("no score if it stopped here", "muted")]]
            return [[Span("nothing submitted", "muted")], *unscored]
        where = "here" if state.submitted_in == self._turn else f"in turn {state.submitted_in}"
        where = where if state.submitted_in else ""
        where += " (inferred)" if state.inferred else ""
        go = f"screen.go({state.submitted_in or 0})"
        file = [Span(f"{_FILE_STATES[state.grade.status]} {where}", "accent", go)]
        if self._blind:
            return [file]
        role = "good" if score == 1 else "bad" if score < 0.5 else "warn"
        return [file, [Span(f"score {formatting.score(score)}", role), Span(" if it stopped here", "muted")]]

    def _printed_since(self, state: SpsState) -> list[Row]:
        """Values that the agent has since worked out anew, and not submitted."""
        rows = []
        for name, printed in state.printed.items():
            reading = _reading(name, state, self.reference)
            changed = not is_within(reading.value, printed.value, 0.05 if name == "sps" else 0.005)
            if changed and printed.turn > (state.submitted_in or 0):
                words = f" {LABELS[name]} {sps_number(printed.value, name)} in turn {printed.turn}"
                rows.append([_PRINTED, Span(words, "warn", f"screen.go({printed.turn})")])
        return rows

    def _verdicts(self, state: SpsState) -> list[Row]:
        given = state.grade.verdict
        said = [Span(formatting.UNKNOWN, "muted")]
        if given is not None:
            same = given.strip().upper() == self.reference.verdict
            said = [Span(shorten(one_line(given), 22) + " "), Span("✓", "good") if same else Span("✗", "bad")]
        if self._blind:
            return [[Span(fit("verdict", 10), "muted"), said[0]]]
        return [
            [Span(fit("verdict", 10), "muted"), *said],
            [Span(fit("ref", 10), "muted"), Span(self.reference.verdict, "secondary")],
        ]
