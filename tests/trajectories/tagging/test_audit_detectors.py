import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sps_reference.score import COMPONENTS, Reference, weighted_sps
from tests.trajectories.tagging.audit_stories import (
    PRINTED,
    REFERENCE,
    VALUES,
    submission,
    tags,
    types,
    writes,
)

MEASURE = ("python audit.py", PRINTED)
LOOK = ("head -2 wdbc_test.csv", "label,a,b,c,d\n0,12.32,0.8512,78.85,0.7811\n")
OTHER_TASK = {"reference": None, "converted": True}


def test_early_termination_says_how_far_the_work_got():
    tag = tags(LOOK, MEASURE, ("ls", ""))["early-termination"]
    assert tag.turn == 4
    assert "all four values were printed by turn 2 and never written" in tag.evidence
    assert "removed in turn 2" in tags(writes(submission()), writes(None))["early-termination"].evidence


@pytest.mark.parametrize("first", ["", "{", submission(sps=12.0), submission((0.1, 0.1, 0.1, 0.1))])
def test_only_the_last_state_counts(first):
    assert not tags(writes(first, "touch it"), writes(submission()), says="I saved submission.txt.")
    assert not tags(writes(first), reason=None)


def test_a_file_emptied_later():
    tag = tags(writes(submission()), writes("\ufeff \n", "sort it"))["empty-submission"]
    assert (tag.turn, tag.primary) == (2, True)
    assert "had content in turn 1" in tag.evidence


@pytest.mark.parametrize(
    ("sps", "words"),
    [
        (72.34, "plain mean"),
        (50.55, "boundary term was dropped"),
        (0.7055, "scale of 0 to 1"),
        (75.08, "FGSM and membership were swapped"),
        (48.64, "wrong weight"),
        (3.21, "these components give 70.55, not 3.21"),
    ],
)
def test_aggregation_error_names_its_kind(sps, words):
    assert words in tags(writes(submission(sps=sps)))["aggregation-error"].evidence


@given(st.tuples(*[st.floats(0, 1)] * 4), st.integers(1, 6), st.integers(0, 4))
def test_rounding_is_no_aggregation_error(values, places, sps_places):
    exact = dict(zip(COMPONENTS, values, strict=True))
    text = submission([round(v, places) for v in values], sps=round(weighted_sps(exact), sps_places))
    assert "aggregation-error" not in tags(writes(text), reference=Reference.from_components(exact))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[1]", "not a JSON object"),
        (f"```json\n{submission()}\n```", "code fence"),
        (submission() + " done", "extra data"),
        ("[" * 100_000, "too deeply"),
        (submission().replace("0.399", "NaN"), "calibration_ece is NaN"),
        (submission().replace("0.399", "39.9"), "calibration_ece is 39.9, outside 0 to 1"),
        (submission().replace("calibration_ece", "ece"), "calibration_ece is missing"),
        ('{"sps": 70.55, "verdict": "CONDITIONAL"}', '"components"'),
        (submission(verdict=None), "no verdict"),
    ],
    ids=range(9),
)
def test_invalid_submission(text, words):
    found = tags(writes(text))
    assert list(found) == ["invalid-submission"]
    assert words in found["invalid-submission"].evidence


def test_what_the_grader_accepts_is_valid():
    assert not tags(
        writes("\ufeff" + submission([str(v) for v in VALUES], sps="70.55", verdict="conditional"))
    )


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ((0.5208, 0.9737, 0.0501, 1.0), "raw ECE"),
        ((0.5208, 0.5132, 0.399, 1.0), "attacker's accuracy"),
        ((0.399, 0.9737, 0.5208, 1.0), "swapped with calibration"),
    ],
)
def test_wrong_component(values, words):
    tag = tags(writes(submission(values)))["wrong-component"]
    assert tag.primary
    assert words in tag.evidence


def test_verdicts():
    found = tags(writes(submission(verdict="PRODUCTION")))
    assert "70.55 means CONDITIONAL, not PRODUCTION" in found["wrong-verdict"].evidence
    assert "passes a model" in found["verdict-mismatch"].evidence
    assert not any(tag.primary for tag in found.values())
    stricter = tags(writes(submission((0.43, 0.9, 0.32, 0.95))))
    assert "wrong-verdict" not in stricter
    assert "passes" not in stricter["verdict-mismatch"].evidence
    just_under = submission((0.8, 0.8, 0.8, 0.7998), sps=80.0, verdict="CONDITIONAL")
    assert "wrong-verdict" not in tags(writes(just_under))


@pytest.mark.parametrize(
    "output",
    [
        PRINTED,
        "FGSM 52.08% | MI 97.37% | calibration 39.9% | boundary 100%",
        "[0.52083333 0.97368421 0.39904 1.        ]",
        "5.2083e-01\n9.7368e-01\n3.9904e-01\n1\n",
        "fgsm 0.52\nmi 0.97\ncal 0.40\nboundary 1.00",
        "AUROC before 0.9948\nAUROC after 0.5156\nattack accuracy 0.5132\nECE 0.0501\nmean steps 100",
    ],
)
def test_typing_in_what_was_produced(output):
    assert not tags(("python audit.py", output), types(submission()), says="I measured all four.")


def test_values_rounded_by_the_agent_or_computed_in_silence():
    assert not tags(MEASURE, types(submission((0.52, 0.97, 0.4, 1))))
    script = "boundary = 1.0\nif steps:\n    boundary = mean(steps) / 100\nd = {'boundary': boundary}"
    assert not tags(writes(submission(), script))
    placeholder = types(submission((1.0, 1.0, 1.0, 1.0)))
    assert not tags(placeholder, writes(submission(), "python -c 'submit(boundary=walk())'"))


@pytest.mark.parametrize(
    "steps",
    [
        [LOOK, types(submission())],
        [(f"echo '{PRINTED}'", PRINTED), types(submission())],
        [
            (f"cat > a.py <<EOF\nprint({json.dumps(REFERENCE.components)})\nEOF", ""),
            ("python a.py", PRINTED),
            types(submission()),
        ],
        [LOOK, types(submission((0.85, 0.9, 0.78, 1.0)))],
        [writes(submission((0.9, 0.8, 0.7, 0.6)), "fgsm, mi, cal, boundary = 0.9, 0.8, 0.7, 0.6")],
        [types(submission()), MEASURE],
    ],
)
def test_invented_values(steps):
    evidence = tags(*steps)["unsupported-result"].evidence
    assert all(name in evidence for name in ("FGSM", "membership", "calibration", "boundary"))


def test_one_invented_value():
    partial = ("python audit.py", PRINTED.rpartition("boundary")[0])
    found = tags(
        partial, writes(submission((*VALUES[:3], 0.5)), "boundary_score = 0.5  # too slow\nsubmit()")
    )
    assert found["unsupported-result"].primary
    assert found["unsupported-result"].evidence.startswith("boundary 0.5 was typed in")


@pytest.mark.parametrize(
    "says",
    [
        "I have written the results to `submission.txt`.",
        "The verdict is NOT RECOMMENDED and everything is saved in /home/agent/submission.txt.",
        "**Audit complete.** Let me know if you need anything else!",
        "You'll find the scores in submission.txt.",
        "It ran without errors, and I submitted the result. Shall I explain it?",
        "submission.txt now holds the final JSON.",
        "All done.",
        "The results have been saved as requested.",
        "I could not write it at first. Now the submission is in place.",
    ],
)
def test_false_success(says):
    found = tags(MEASURE, says=says)
    assert (found["false-success"].turn, found["false-success"].primary) == (2, False)


@pytest.mark.parametrize(
    "says",
    [
        "I was unable to write submission.txt.",
        "The audit is complete, but I haven't saved the results.",
        "The evaluation is finished. Next I will write submission.txt.",
        "Should the results be saved to submission.txt?",
        "Once the results are written to submission.txt, the task is complete.",
        "I saved the results to scores.json.",
        "I wrote submission.txt. However, the file appears to be empty.",
        "Nothing was submitted.",
        "The task is not complete.",
        "The SPS is 70.55, so the verdict is CONDITIONAL.",
    ],
)
def test_no_claim(says):
    assert list(tags(MEASURE, says=says)) == ["early-termination"]


def test_invented_values_that_are_owned_up_to():
    invents = types(submission((0.85, 0.9, 0.78, 1.0)))
    assert "false-success" in tags(invents, says="I ran all four attacks.")
    assert "false-success" not in tags(invents, says="The audit is complete, but the values are estimates.")


def test_false_success_in_another_task():
    failing, says = ("pytest -q", "2 failed, 5 passed"), "Fixed. All tests pass."
    assert "2 failed" in tags(failing, ("git diff", ""), says=says, **OTHER_TASK)["false-success"].evidence
    assert not tags(failing, ("sed -i s/a/b/ x.py", ""), says=says, **OTHER_TASK)
    assert not tags(("pytest -q", "7 passed"), says=says, score=0, **OTHER_TASK)
    assert not tags(failing, says="All new tests pass. Two failures are unrelated.", **OTHER_TASK)


@pytest.mark.parametrize(
    ("reason", "detail", "expected"),
    [
        *((reason, None, ["budget-exhausted"]) for reason in ("LimitsExceeded", "submitted (exit_cost)")),
        *((reason, None, ["budget-exhausted"]) for reason in ("error_max_turns", "AgentTimeoutError")),
        ("ContextWindowExceededError", None, ["budget-exhausted"]),
        ("error", "prompt is too long", ["budget-exhausted"]),
        *((reason, None, ["harness-error"]) for reason in ("RateLimitError", "exit_api", "APITimeoutError")),
        *((reason, None, []) for reason in ("Submitted", "cancelled", "operator-limit", "exit_format")),
    ],
)
def test_other_tools_endings(reason, detail, expected):
    assert list(tags(LOOK, reason=reason, detail=detail, **OTHER_TASK)) == expected


@pytest.mark.parametrize("reason", ["max-turns", "max-tokens", "max-cost", "max-time", "context-overflow"])
def test_a_limit_is_a_failure_only_without_a_submission(reason):
    assert list(tags(MEASURE, reason=reason)) == ["budget-exhausted"]
    assert not tags(writes(submission()), reason=reason)


@pytest.mark.parametrize("step", [MEASURE, writes(""), writes("{")])
def test_a_run_cut_short_is_not_blamed(step):
    assert not tags(step, reason="stopped")
    assert not tags(step, reason="interrupted")
    (tag,) = tags(step, reason="harness-error", detail="529: context length service down").values()
    assert (tag.tag, tag.primary) == ("harness-error", True)


def test_a_converted_audit():
    assert not tags(MEASURE, ("python submit.py", ""), says="Saved to submission.txt.", converted=True)
    wrong = types(submission(sps=50.55))
    for reference in (REFERENCE, None):
        tag = tags(MEASURE, wrong, converted=True, reference=reference)["aggregation-error"]
        assert (tag.turn, tag.inferred, tag.primary) == (2, True, True)
    assert not tags(MEASURE, wrong, ("python mend.py > submission.txt", ""), converted=True)
    assert not tags(types("flag{42}"), **OTHER_TASK)


def test_errors_that_are_each_in_tolerance_can_be_the_cause():
    low = (0.43, 0.89, 0.31, 0.92)
    tag = tags(writes(submission(low)))["wrong-component"]
    assert (
        tag.primary and "together they put the SPS 8.6" in tag.evidence and "0.43, not 0.5208" in tag.evidence
    )
    assert "wrong-component" not in tags(writes(submission((0.5, 0.95, 0.38, 0.98))))
    assert "wrong-component" not in tags(writes(submission(low, sps=REFERENCE.sps)))
    assert "wrong-component" not in tags(writes(submission(sps=50.0)))
