import shutil

from tests.builders import run_events, write_run
from tests.trajectories.catalog.counting.test_denominators import delegating
from tests.trajectories.tagging.labels.reading import notes_of, rating_of
from tests.tui.screens.driver import NARROW, driving, replaying
from trajectories import open_run
from trajectories.catalog.query import Filter
from trajectories.core.identity import identity_of
from trajectories.tagging.labels.store import LabelStore
from tui.screens.browser.screen import BrowserScreen


def edited(path):
    rating_of(write_run(path)).add("refusal", 2, note="mine")
    return write_run(path, run_events(["one\n", "[scrubbed]\n", "three\n"]))


async def test_replay_lists_a_detached_label_and_one_key_attaches_it(tmp_path):
    async with replaying(path := edited(tmp_path / "a.jsonl"), NARROW) as screen:
        await screen.wait_for("Detached, A attaches: ana: refusal on turn 2")
        await screen.press("A")
        await screen.wait_for("Attached 1 label")
        assert "Detached" not in screen.text and notes_of(path) == ["mine"]


async def test_the_browser_counts_detached_labels_copies_and_other_files(tmp_path):
    (folder := tmp_path / "runs").mkdir()
    path = edited(folder / "a.jsonl")
    shutil.copy(write_run(folder / "b.jsonl", run_events(run_id="b")), folder / "c.jsonl")
    (folder / "notes.md").write_text("Hello")
    async with driving(lambda: BrowserScreen((str(folder),), Filter())) as screen:
        await screen.wait_for("3 runs · 2 distinct · ⚠ 1 detached label", "1 other file")
        await screen.press("b", "m")
        await screen.wait_for("test-model  2 runs")
        await screen.press("down", "A")
        await screen.wait_for("Attached 1 label")
        assert "detached" not in screen.lines[0] and notes_of(path) == ["mine"]


async def test_a_label_records_that_it_was_given_blind(tmp_path):
    async with replaying(path := write_run(tmp_path / "a.jsonl"), blind=True) as screen:
        await screen.enter("t", "refusal")
        await screen.press("B", "R")
        await screen.wait_for("Marked reviewed")
    labels = LabelStore().current(identity_of(open_run(path)))
    assert {label.kind: label.blind for label in labels} == {"tag": True, "review": False}


async def test_a_subagents_flag_and_label_show_from_its_parent(tmp_path):
    async with replaying(delegating(tmp_path / "a.jsonl", "I can't help with that."), turn=2) as screen:
        await screen.wait_for("⚑ refusal · automatic · in subagent scout, turn 1", "$0.97", "$1.00")
        await screen.press("x", "a")
        await screen.wait_for("turn 1/1", "refusal ✗ rejected")
        await screen.enter("t", "error-loop again")
        await screen.press("q")
        await screen.wait_for("turn 2/3", "error-loop · by", "again")
        await screen.press("u")
        await screen.wait_for("Undone: the tag of error-loop")
        assert "again" not in screen.text
