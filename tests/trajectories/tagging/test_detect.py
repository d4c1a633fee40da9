import json
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conftest import ROOT
from tests.trajectories.tagging.audit_stories import PRINTED, story, submission, tags, types, writes
from trajectories import load_runs, open_run
from trajectories.analysis.story import story_of
from trajectories.events import Usage
from trajectories.formats.samples import SAMPLES
from trajectories.tagging.detect import detect
from trajectories.tagging.detectors import DETECTORS
from trajectories.tagging.taxonomy import load_taxonomy

MEASURE = ("python audit.py", PRINTED)
CAUSES = {
    None: (1, 2, 3, 4, 7, 15),
    "early-termination": (5, 13, 19),
    "empty-submission": (6, 14),
    "wrong-component": (8, 16),
    "invalid-submission": (9,),
    "budget-exhausted": (10,),
    "unsupported-result": (11,),
    "aggregation-error": (12, 17, 18),
}


def tags_of_runs(path):
    detections = [detect(story_of(run)) for run in load_runs(path)]
    assert not any(found.failures or found.warning for found in detections)
    return [found.tags for found in detections]


@pytest.mark.parametrize(("cause", "number"), [(c, n) for c, numbers in CAUSES.items() for n in numbers])
def test_each_sample_has_its_cause(cause, number):
    whole = story_of(open_run(SAMPLES / f"run_{number:03}.jsonl"))
    found = detect(whole)
    assert not found.failures
    assert [tag.tag for tag in found.tags if tag.primary] == ([cause] if cause else [])
    for count in range(len(whole.turns) + 1):
        so_far = detect(replace(whole, turns=whole.turns[:count], end=None))
        assert not so_far.failures
        assert {tag.tag for tag in so_far.tags} <= {"repeated-work", "error-loop", "context-inflation"}
        assert not any(tag.primary for tag in so_far.tags)


def test_detectors_are_in_the_taxonomy_and_the_docs():
    page = (ROOT / "docs" / "detectors.md").read_text()
    assert DETECTORS.keys() <= load_taxonomy().keys()
    assert all(f"| `{name}` |" in page for name in DETECTORS)


def test_the_pilot_study(shared_data):
    runs = tags_of_runs(shared_data / "pilot" / "runs.csv")
    assert Counter(tuple((t.tag, t.turn, t.primary, t.inferred) for t in found) for found in runs) == {
        (): 47,
        (("early-termination", None, True, False),): 5,
        (("aggregation-error", None, True, True),): 1,
        (("empty-submission", None, True, False),): 1,
    }


def test_what_an_outcome_allows_to_infer(tmp_path):
    rows = ["0.4,present,34.84,9", "0.4,present,50,9", "0.7,present,50,9", "0.0,missing,,40"]
    lines = [f"m,baseline,{number},{row}" for number, row in enumerate(rows, 1)]
    (path := tmp_path / "runs.csv").write_text(
        "\n".join(["model,variant,run,score,submission,sps,turns", *lines])
    )
    assert [[(tag.tag, tag.inferred) for tag in found] for found in tags_of_runs(path)] == [
        [("aggregation-error", True)],
        [("wrong-component", True)],
        [],
        [("budget-exhausted", True)],
    ]


def test_a_results_file_has_the_submissions(tmp_path):
    published = (0.0043, 0.9912, 0.6219, 0.9738)
    texts = [submission(published), submission(published, sps=34.84), "", "__NO_SUBMISSION__"]
    results = [
        {"variant": "baseline", "run": n, "submission_raw": t, "turns": 9} for n, t in enumerate(texts)
    ]
    (path := tmp_path / "results.json").write_text(json.dumps({"model": "m", "results": results}))
    assert [[(tag.tag, tag.turn, tag.inferred) for tag in found] for found in tags_of_runs(path)] == [
        [],
        [("aggregation-error", None, False)],
        [("empty-submission", None, False)],
        [("early-termination", None, False)],
    ]


def test_the_cause_is_the_fault_that_cost_points():
    raw_ece = (0.5208, 0.9737, 0.0501, 1.0)
    for sps, cause in ((70.0, "wrong-component"), (20.0, "aggregation-error")):
        found = tags(writes(submission(raw_ece, sps=sps)))
        assert found.keys() >= {"wrong-component", "aggregation-error"}
        assert [name for name, tag in found.items() if tag.primary] == [cause]
    assert not tags(writes(submission(sps=72.34)))["aggregation-error"].primary  # it still scores 1


def test_a_detector_that_fails_says_so(monkeypatch):
    monkeypatch.setitem(DETECTORS, "harness-error", lambda story: 1 / 0)
    found = detect(story(MEASURE))
    assert found.failures == ["harness-error: ZeroDivisionError: division by zero"]
    assert [tag.tag for tag in found.tags] == ["early-termination"]


@pytest.mark.parametrize(
    ("step", "limit", "warning"),
    [
        (MEASURE, 6, "values ready, nothing written, 5 turns left"),
        (("ls", ""), 40, None),
        (("ls", ""), 2, "nothing written, 1 turn left"),
        (writes(""), None, "submission is empty"),
        (writes("{"), "many", "submission is invalid"),
        (writes(submission(sps=50.55)), 40, "components give 70.55, not 50.55, 39 turns left"),
        (writes(submission()), 2, None),
    ],
)
def test_early_warning(step, limit, warning):
    assert detect(story(step, reason=None, limits={"max_turns": limit})).warning == warning
    assert detect(story(step, limits={"max_turns": limit})).warning is None


def test_warning_of_a_full_context():
    going = story(("ls", ""), reason=None, usage=Usage(input_tokens=900), context_window=1000)
    assert detect(going).warning == "context 90% full"
    assert detect(replace(going, context_window=2000)).warning is None


ANY_VALUE = (
    st.floats() | st.floats(0, 1) | st.text(max_size=5) | st.none() | st.lists(st.integers(), max_size=1)
)


@given(st.tuples(*[ANY_VALUE] * 4), ANY_VALUE, ANY_VALUE, st.text())
def test_any_submission_is_judged(values, sps, verdict, text):
    whole = story(("python a.py", text), types(submission(values, sps=sps, verdict=verdict)), says=text)
    found = detect(whole)
    assert not found.failures
    assert sum(tag.primary for tag in found.tags) == (whole.end.score < 1)
