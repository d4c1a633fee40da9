import json
import os
import shutil
import signal
import sys

import pytest

from tests.builders import encoded
from tests.terminal import Terminal
from tests.tui.conftest import HOSTILE
from tests.tui.screens.driver import NARROW, WIDE, driving, replaying
from trajectories import open_run
from trajectories.catalog.query import Filter
from trajectories.formats.samples import SAMPLES
from trajectories.tagging.labels import store
from trajectories.tagging.taxonomy import load_taxonomy
from tui.app import run_screen
from tui.options import ViewOptions
from tui.screens.browser.screen import BrowserScreen


@pytest.fixture(autouse=True)
def as_ada(monkeypatch, tmp_path):
    monkeypatch.setenv("CLINSEC_RATER", "ada")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def listed(cli):
    def tags(path, key="tags", source=None):
        runs = json.loads(cli("tag", path, "--json").stdout)["runs"]
        return [tag for run in runs for tag in run[key] if source in (None, tag["source"])]

    return tags


@pytest.mark.parametrize("size", [WIDE, NARROW])
async def test_a_failure_is_flagged_at_its_turn_with_evidence(size):
    async with replaying(SAMPLES / "run_017.jsonl", size) as screen:
        await screen.wait_for("aggregation-error")
        await screen.press("]")
        assert "turn 6/7" in screen.lines[0]
        assert "57.07, not 34.57" in " ".join(screen.pane("flags").replace("│", " ").split())


async def test_tag_a_range_edit_remove_and_undo(audit, listed):
    def manual():
        return [
            (t["tag"], t["turn"], t["last_turn"], t["evidence"], t["rater"])
            for t in listed(audit, source="manual")
        ]

    async with replaying(audit, turn=2) as screen:
        await screen.press("v", "l")
        await screen.enter("t", "rw twice")
        assert "by ada · turns 2–3" in screen.text and "⚑" in screen.pane("turns")
        await screen.enter("M", " over")
        assert manual() == [("repeated-work", 2, 3, "twice over", "ada")]
        await screen.press("delete")
        assert "twice" not in screen.text
        await screen.press("u", "u")
        await screen.press("t", *"refusal", "tab", "enter")
        assert manual() == [("repeated-work", 2, 3, "twice", "ada"), ("refusal", None, None, "", "ada")]


async def test_a_new_tag_joins_the_taxonomy_from_the_screen(audit, listed):
    async with replaying(audit) as screen:
        await screen.enter("t", "sloppy no checks")
        await screen.press(*'Says "fine".', "enter")
    assert load_taxonomy()["sloppy"].description == 'Says "fine".'
    assert [tag["evidence"] for tag in listed(audit, source="manual")] == ["no checks"]


async def test_triage_a_folder_from_the_keyboard(tmp_path, listed):
    for number in ("005", "006", "017"):
        shutil.copy(SAMPLES / f"run_{number}.jsonl", tmp_path)
    async with driving(lambda: BrowserScreen((str(tmp_path),), Filter())) as screen:
        await screen.wait_for("aggregation-error", "early-termination")
        for name, key in (("run_005", "y"), ("run_006", "y"), ("run_017", "x")):
            await screen.press("R")
            await screen.wait_for(name, "y accept")
            await screen.press(key)
        await screen.press("R")
        assert "every other run" in screen.text
        await screen.press("q")
        assert "3 reviewed" in screen.text and "aggregation-error" not in screen.text
    assert [tag["tag"] for tag in listed(tmp_path, "rejected")] == ["aggregation-error"]
    assert sum(tag["decision"] == "accepted" for tag in listed(tmp_path)) == 2


async def test_blind_mode_hides_all_but_ones_own_tags(cli, audit):
    cli(
        "annotate",
        audit,
        "--tag",
        "refusal",
        "--turn",
        5,
        "--rater",
        "bo",
        "--note",
        HOSTILE.replace("\0", "").replace("\ud800", ""),
    )
    async with replaying(audit, turn=5) as screen:
        await screen.wait_for("by bo", "aggregation-error", "[/etc/hosts]")
        assert "\x1b" not in screen.text
        await screen.press("B")
        assert "blind" in screen.lines[0]
        assert not any(text in screen.text for text in ("⚑", "refusal", "aggregation-error"))
        await screen.press("@", *"bo", "enter")
        assert "by bo" in screen.text and "aggregation-error" not in screen.text


async def test_a_label_that_cannot_be_saved_is_not_shown(audit, tmp_path):
    (tmp_path / store.FILE_NAME).symlink_to("/dev/full")
    async with replaying(audit) as screen:
        await screen.enter("t", "refusal")
        assert "not saved" in screen.text and "by ada" not in screen.text


def test_a_label_that_the_screen_confirmed_survives_sigkill(audit, listed):
    with Terminal([sys.executable, "-m", "tui", "replay", audit, "--rater", "cy"]) as terminal:
        terminal.wait_for("turn 1/6")
        terminal.send("ltrefusal typed ahead\r")
        terminal.wait_for("Tagged turn 2")
        os.kill(terminal.pid, signal.SIGKILL)
    assert [(t["turn"], t["evidence"], t["rater"]) for t in listed(audit, source="manual")] == [
        (2, "typed ahead", "cy")
    ]


async def test_a_live_run_gets_an_early_warning_and_then_its_flag(tmp_path):
    from trajectories.formats.writer import RunWriter

    run = open_run("run_005")
    run.read()
    header, *events = run.source.events(0, None)
    header.limits["max_turns"] = 8
    with RunWriter(tmp_path / "live.jsonl") as writer:
        for event in (header, *events[:-2]):
            writer.write(event)
        async with driving(lambda: run_screen(open_run(writer.path), ViewOptions(follow=True))) as screen:
            await screen.wait_for("values ready, nothing written, 5 turns left")
            with writer.path.open("ab") as file:
                file.write(encoded(events[-2:]))
            await screen.wait_for("⚑ early-termination")
            assert "turns left" not in screen.text


@pytest.mark.parametrize("form", ["markdown", "html", "atif"])
def test_tags_show_in_exports(cli, tmp_path, form):
    cli("annotate", "run_017", "--tag", "refusal", "--note", "<b>my note</b>")
    cli("export", "run_017", "--to", form, "--out", "out")
    text = (tmp_path / "out").read_text()
    assert "aggregation-error" in text and "my note" in text
    assert form != "html" or "<b>my note" not in text


def test_where_takes_tags_and_tag_prints_evidence(cli):
    shown = json.loads(cli("show", SAMPLES, "--where", "tag:empty-submission", "--json").stdout)["runs"]
    assert [run["path"][-9:-6] for run in shown] == ["006", "014"]
    assert "turn 6: aggregation-error (primary cause" in cli("tag", "run_017").stdout
