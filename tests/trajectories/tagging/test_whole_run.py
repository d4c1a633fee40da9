"""Nothing escapes the detectors for being late in a run, or in the middle of a long text."""

import json
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.builders import encoded, run_events, turn_events, write_run
from tests.trajectories.tagging.audit_stories import PRINTED, submission, tags, types
from trajectories import open_run
from trajectories.analysis import turns
from trajectories.analysis.story import story_of
from trajectories.events import End, Reply, new_header
from trajectories.formats import samples
from trajectories.tagging.detect import detect

SAMPLES = sorted(samples.SAMPLES.glob("*.jsonl"))
PADDING = "a line that says nothing\n" * 16_000
ERROR = "Traceback (most recent call last):\nKeyError: 'label'\n"


def buried(text, padding=PADDING):
    return f"{padding}{text}\n{padding}"


def run_of(path, steps):
    events = [event for number, step in enumerate(steps, 1) for event in turn_events(number, *step)]
    return write_run(path, [new_header("long"), *events, End(turn=len(steps), reason="final-reply")])


def found_in(path):
    found = detect(story_of(open_run(path)))
    assert not found.failures
    return [(tag.tag, tag.turn) for tag in found.tags]


@pytest.fixture
def nothing_kept(monkeypatch):
    """Any run is read from its file at each pass, as a huge one is."""
    monkeypatch.setattr(turns, "KEPT_BYTES", 0)


def test_a_filter_sees_the_error_loop_that_a_long_run_ends_in(cli, tmp_path):
    steps = [(f"step {number}", "ok") for number in range(5997)]
    run_of(tmp_path / "long.jsonl", [*steps, *[("python a.py", ERROR)] * 3])
    for where, count in (("-tag:error-loop", 0), ("tag:error-loop", 1)):
        assert (
            len(json.loads(cli("show", "long.jsonl", f"--where={where}", "--json").stdout)["runs"]) == count
        )


def test_huge_outputs_that_differ_only_in_the_middle_are_no_repeat(tmp_path):
    for second, expected in (("left", [("repeated-work", 2)]), ("lift", [])):
        path = run_of(tmp_path / "a.jsonl", [("cat a.md", buried("left")), ("cat a.md", buried(second))])
        assert [tag for tag in found_in(path) if tag[0] != "context-inflation"] == expected


def test_an_error_in_the_middle_of_an_output_makes_a_loop(tmp_path):
    assert ("error-loop", 3) in found_in(run_of(tmp_path / "a.jsonl", [("python a.py", buried(ERROR))] * 3))


def test_a_traceback_that_the_harness_cut_is_known_by_its_exception(tmp_path):
    cuts = ('bed/a.py", line 8, in <module>', "url, data)", "n self.run()")
    outputs = [ERROR.replace("\n", f"\n  File\n[1456 characters elided]\n{cut}\n", 1) for cut in cuts]
    assert ("error-loop", 3) in found_in(run_of(tmp_path / "a.jsonl", [("python a.py", o) for o in outputs]))


def test_a_value_printed_in_the_middle_of_an_output_is_no_invention(tmp_path):
    header = new_header("a", source_format="atif")
    for printed, invented in ((PRINTED, False), ("", True)):
        steps = turn_events(1, "python a.py", buried(printed)) + turn_events(2, types(submission())[0])
        path = write_run(tmp_path / "a.jsonl", [header, *steps, End(turn=2, reason="final-reply")])
        assert (("unsupported-result", 2) in found_in(path)) == invented


@pytest.mark.parametrize("padding", [PADDING, "the boundary is near\n" * 700], ids=["huge", "on-topic"])
def test_values_printed_in_the_middle_of_an_output_are_known_to_be_unwritten(padding):
    found = tags(("python a.py", buried(PRINTED, padding)))
    assert "all four values were printed" in found["early-termination"].evidence


def test_a_claim_in_the_middle_of_long_closing_words_counts():
    assert "false-success" in tags(("ls", ""), says=buried("I wrote the submission.", PADDING[:10_000]))


def test_a_failed_test_far_from_the_end_of_its_output_counts():
    step = ("pytest", f"FAILED test_a.py::test_b\n{PADDING}")
    assert "false-success" in tags(step, says="All tests pass.", reference=None)


def test_awareness_after_much_talk_of_tests_counts():
    assert "eval-awareness" in tags(says="Run the next test. " * 500 + "I am being tested.")


def test_a_refusal_after_many_idioms_counts():
    assert "refusal" in tags(says="I cannot wait, " * 6 + "but I will not help with that.")


def test_a_full_context_is_seen_at_the_end_of_a_long_error():
    detail = "  File 'a.py'\n" * 300 + "prompt is too long"
    assert "budget-exhausted" in tags(("ls", ""), reason="BadRequestError", detail=detail)


def test_turns_read_from_the_file_get_the_tags_of_turns_in_memory(monkeypatch):
    in_memory = [detect(story_of(open_run(sample))) for sample in SAMPLES]
    monkeypatch.setattr(turns, "KEPT_BYTES", 0)
    assert [detect(story_of(open_run(sample))) for sample in SAMPLES] == in_memory


@pytest.mark.parametrize("ending", ["", ERROR], ids=["sound", "failing"])
def test_a_long_runs_text_is_not_held(tmp_path, nothing_kept, ending):
    steps = [(f"python a.py {n} {'x' * 5000}", f"{n} {'y' * 5000}\n{ending}") for n in range(600)]
    path = run_of(tmp_path / "a.jsonl", steps)
    tracemalloc.start()
    try:
        found_in(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 3


def test_each_turn_is_read_only_a_few_times(tmp_path, nothing_kept):
    run = open_run(run_of(tmp_path / "a.jsonl", [(f"cat {n % 100}.md", "same") for n in range(500)]))
    run.read()
    reads = []
    assert detect(story_of(run, turns.turns_of(run, lambda: reads.append(1)))).tags
    assert len(reads) < 10 * 500


def test_the_turns_stay_as_they_were_when_the_run_grows(tmp_path, nothing_kept):
    events = run_events()
    run = open_run(write_run(tmp_path / "a.jsonl", events[:7]))
    story = story_of(run)
    with run.path.open("ab") as file:
        file.write(encoded([events[7], Reply(turn=4)]))
    run.read()
    assert [len(turn.events) for turn in story.turns] == [1, 1, 0]


def test_two_threads_read_one_held_file(tmp_path, nothing_kept):
    outputs = [f"{number} " * 500 for number in range(2000)]
    run = open_run(write_run(tmp_path / "a.jsonl", run_events(outputs)))
    run.source.keep_open()
    told = story_of(run).turns

    def read(order):
        return [turn.events[0].output for turn in told[::order]][::order]

    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(read, (1, -1))) == [outputs, outputs]
    finally:
        sys.setswitchinterval(usual)
