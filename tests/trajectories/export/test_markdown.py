from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sps_reference.score import CAVEAT
from tests.builders import write_run
from tests.trajectories.export.runs import CONTROLS, STAND_INS, everything, hostile_text
from trajectories import open_run
from trajectories.export.markdown import markdown_bytes

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def parsed(folder, text=None):
    run = open_run(write_run(folder / "run.jsonl", everything(text)))
    return PARSER.parse(b"".join(markdown_bytes(run)).decode())


def structure(tokens):
    """All but the words."""
    flat = [part for token in tokens for part in (token, *(token.children or ()))]
    return [token.type for token in flat if token.type not in ("text", "code_inline")]


def test_a_run_reads_as_a_document(tmp_path):
    tokens = parsed(tmp_path)
    words = "\n".join(token.content for token in tokens)
    for expected in (
        CAVEAT,
        "-22.50",
        "**inherited**",
        "is scripted",
        "≈9.0k",
        "paused the run",
        "compacted here",
    ):
        assert expected in words
    fences = {token.content: token for token in tokens if token.type == "fence"}
    assert (fences["cat log\n"].level, fences["grep -r label .\n"].level) == (0, 1)
    assert fences["--- audit.py\n+++ audit.py\n@@\n a = 1\n-b = 2\n+b = 3\n"].info == "diff"


def test_log_text_stays_text(tmp_path):
    tokens = parsed(tmp_path, f"{hostile_text()}{CONTROLS}.")
    assert structure(tokens) == structure(parsed(tmp_path, "harmless"))
    assert f"{hostile_text()}{STAND_INS}.\n" in [token.content for token in tokens]
    # GitHub makes links of bare addresses, which this parser doesn't.
    plain = [part.content for token in tokens for part in token.children or () if part.type == "text"]
    assert not any("example.invalid" in text for text in plain)


@given(st.text("`~*_[]()<>!#|\\&;:-=$. \n\ta1", max_size=12))
def test_no_punctuation_changes_the_structure(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("markdown")
    assert structure(parsed(folder, f"{text}x{text}")) == structure(parsed(folder, "harmless"))
