"""A run as one HTML page, which runs no script and fetches nothing."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

from sps_reference.score import CAVEAT
from trajectories.core.headline import headline
from trajectories.core.run import Run
from trajectories.export.document import Chapter, Nested, Passage, chapters, tag_list
from trajectories.export.html_chart import context_chart
from trajectories.export.overview import SPS_HEADINGS, Overview, overview
from trajectories.export.page import page_opening
from trajectories.tagging.tags import Tag
from trajectories.util.text import one_line

_HEAD_LINES, _TAIL_LINES, _FOLDED_FROM_LINES = 10, 6, 24
_HEAD_CHARS, _TAIL_CHARS, _FOLDED_FROM_CHARS = 1200, 600, 3000
_DIFF_CLASSES = {"+": "added", "-": "removed", "@": "hunk"}
_TONES = {
    "✓": "good",
    "½": "warn",
    "⚑": "warn",
    "✗": "bad",
    "failed": "bad",
    "lost": "warn",
    "compacted": "warn",
    "withdrawn": "warn",
}


def html_bytes(run: Run, tags: Sequence[Tag] = ()) -> Iterator[bytes]:
    return (f"{piece}\n".encode() for piece in _page(run, tags))


def _page(run: Run, tags: Sequence[Tag]) -> Iterator[str]:
    about = overview(run)
    yield page_opening(about.title, "page.css")
    yield from _contents(run, {tag.turn for tag in tags})
    yield '<main id="top">'
    yield from _overview(about, context_chart(run))
    yield from map(_passage, tag_list(tags))
    for chapter in chapters(run, tags=tags):
        yield from _chapter(chapter, nested=False)
    yield "<footer>Exported by clinsec-tui.</footer>\n</main>\n</body>\n</html>"


def _contents(run: Run, flagged: set[int | None]) -> Iterator[str]:
    yield '<nav aria-label="Turns"><a href="#top"><b></b><i></i>Summary</a>'
    for number in range(1, len(run.outlines) + 1):
        outline = run.outlines[number]
        mark = "⚑" if number in flagged else "✗" if outline.failed else "●" if outline.submitted else ""
        reply = run.reply(number)
        words = escape(headline(reply)[:80] or one_line(reply.text.strip(), 80))
        status = f'<i class="{_TONES.get(mark, "")}">{mark}</i>'
        yield f'<a href="#turn-{number}"><b>{number}</b>{status}{words}</a>'
    yield "</nav>"


def _marks(marks: list[str]) -> str:
    return "".join(f'<span class="mark {_TONES.get(mark, "")}">{escape(mark)}</span> ' for mark in marks)


def _definitions(name: str, entries: Mapping[str, str]) -> str:
    items = (f"<div><dt>{escape(term)}</dt><dd>{escape(text)}</dd></div>" for term, text in entries.items())
    return f'<dl class="{name}">{"".join(items)}</dl>'


def _overview(run: Overview, chart: str) -> Iterator[str]:
    yield f"<header><h1>{escape(run.title)}</h1> {_marks(run.marks)}</header>"
    yield _definitions("facts", run.facts) + _definitions("figures", run.figures)
    if run.notes:
        yield f'<p class="note">{escape(" ".join(run.notes))}</p>'
    if run.problems:
        yield _passage(Passage("notice", "⚠ Warnings about the log", "\n".join(run.problems)))
    if run.sps_rows:
        yield '<section class="card"><h2>Security Posture Score</h2><div class="scrolls"><table><tr>'
        yield "".join(f"<th>{heading}</th>" for heading in SPS_HEADINGS) + "</tr>"
        for label, *cells in run.sps_rows:
            row = "".join(f'<td class="{_TONES.get(cell[:1], "")}">{escape(cell)}</td>' for cell in cells)
            yield f'<tr><th scope="row">{label}</th>{row}</tr>'
        yield f'</table></div>{_definitions("facts", run.verdicts)}<p class="note">{CAVEAT}</p></section>'
    if chart:
        yield f'<section class="card"><h2>Context by turn</h2>{chart}</section>'


def _chapter(chapter: Chapter, *, nested: bool) -> Iterator[str]:
    classes = "turn" if nested else "turn card" + " inherited" * ("inherited" in chapter.marks)
    place = f"turn-{chapter.turn}"
    title = f"<h3>{chapter.title}</h3>" if nested else f'<h2><a href="#{place}">{chapter.title}</a></h2>'
    yield f'<section class="{classes}"' + (">" if nested else f' id="{place}">')
    spent = f'<span class="spent">{escape(chapter.figures)}</span>'
    yield f"<header>{title} {_marks(chapter.marks)}{spent}</header>"
    for part in chapter.parts:
        yield from [_passage(part)] if isinstance(part, Passage) else _nested(part)
    yield "</section>"


def _nested(nested: Nested) -> Iterator[str]:
    yield f'<details class="subagent"><summary>{escape(nested.label)}</summary>'
    for chapter in nested.chapters:
        yield from _chapter(chapter, nested=True)
    yield "</details>"


def _passage(passage: Passage) -> str:
    shown = passage.label and passage.kind != "reply"
    label = f'<div class="label">{escape(passage.label)}</div>' if shown else ""
    body = f'<div class="body">{_folded(passage)}</div>' if passage.text else ""
    return f'<div class="passage {passage.kind}{" failed" * passage.failed}">{label}{body}</div>'


def _folded(passage: Passage) -> str:
    """Long text keeps its start and its end in view: how a command ended is at the end of its output."""
    text, kind = passage.text, passage.kind
    if kind == "reply" or (text.count("\n") < _FOLDED_FROM_LINES and len(text) < _FOLDED_FROM_CHARS):
        return _pre(text, kind)
    head = "".join(text[:_HEAD_CHARS].splitlines(keepends=True)[:_HEAD_LINES])
    tail = "".join(text[-_TAIL_CHARS:].splitlines(keepends=True)[-_TAIL_LINES:])
    middle = text[len(head) : len(text) - len(tail)]
    if not middle:
        return _pre(text, kind)
    lines = middle.count("\n")
    more = f"{lines:,} more lines" if lines > 1 else f"{len(middle):,} more characters"
    fold = f"<details><summary>{more}</summary>{_pre(middle, kind)}</details>"
    return _pre(head, kind) + fold + _pre(tail, kind)


def _pre(text: str, kind: str) -> str:
    # A parser drops the first line end in a pre, so it gets one to drop.
    if kind != "diff":
        return f"<pre>\n{escape(text)}</pre>"
    lines = text.splitlines(keepends=True)
    classes = (
        "hunk" if line[:4] in ("--- ", "+++ ", "*** ") else _DIFF_CLASSES.get(line[0]) for line in lines
    )
    spans = (
        f'<span class="{name or ""}">{escape(line)}</span>' for name, line in zip(classes, lines, strict=True)
    )
    return f"<pre>\n{''.join(spans)}</pre>"
