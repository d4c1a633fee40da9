import json
import os
import shutil

import pytest

from tests.builders import run_events, write_run
from tests.trajectories.catalog.counting.chats import case, chat, printed, rates, write
from trajectories import runs_dataframe
from trajectories.events import Reply, Subagent, Usage, new_header


@pytest.mark.parametrize(
    ("name", "completed"),
    [("same-opening", 1), ("one-run-id", 1), ("crashed-trials.json", 1), ("scores-as-text.jsonl", 2)],
)
def test_four_runs_are_four(do, name, completed):
    assert rates(do, path := case(name)) == [(completed, 4)]
    assert len(runs_dataframe(path)) == printed(do, "agreement", path)["runs"] == 4


def test_copies_and_beginnings_count_once(do):
    shutil.copytree(folder := case("same-opening"), "backup")
    early = json.loads((folder / "trial1.json").read_text())
    write("backup/early.json", {**early, "reward": None, "messages": early["messages"][:3]})
    report = printed(do, "report", ".", folder / "trial0.json")
    assert (report["duplicates"], report["models"][0]["cost_usd"], rates(do, ".")) == (6, 4, [(1, 4)])
    assert sum(run["counted"] for run in printed(do, "show", ".")["runs"]) == len(runs_dataframe(".")) == 4


@pytest.mark.parametrize("facts", [{"trial": 1}, {"seed": 7}, {"reward": 0}, {"cost": 2.0}, {"model": "b"}])
@pytest.mark.parametrize("shared", [{}, {"run_id": "nightly"}])
def test_trials_that_went_the_same_way_are_not_copies(do, facts, shared):
    first = chat(
        "Q", "A", model="a", trial=None if "seed" in facts else 0, seed=1, reward=1, cost=1.0, **shared
    )
    write("a.json", first)
    write("b.json", first | facts)
    assert sum(runs for _, runs in rates(do, ".")) == 2


def test_a_file_that_has_a_record_twice_has_two_trials_and_its_copy_none(do):
    for name in "ab":
        write(f"{name}.jsonl", *[chat("Q", "A", reward=1)] * 2)
    assert rates(do, ".") == [(2, 2)]


def test_a_later_request_of_a_conversation_does_not_hide_what_the_earlier_cost(do):
    write("requests.jsonl", chat("Q", response="A", cost=1.0), chat("Q", "A", "More", response="B", cost=2.0))
    assert printed(do, "report", ".")["models"][0]["cost_usd"] == 3


@pytest.mark.parametrize(
    "crash",
    [{"messages": []}, {"messages": None}, chat("Q"), {"messages": [], "exit_status": "APIError"}],
    ids=str,
)
def test_a_crashed_trial_counts_for_its_model_in_a_file_of_its_own(do, crash):
    answered = chat("Q", "A", task_id="t", reward=1)
    answered["messages"][1]["model"] = "m"
    write("1.json", answered)
    write("2.json", {"task_id": "t", "reward": 0, **crash})
    assert rates(do, ".") == rates(do, ".", "--where", "model=m") == [(1, 2)]


def test_among_runs_a_score_is_enough_and_a_record_without_one_is_reported(do):
    write("r.jsonl", {"task_id": 0, "reward": 0}, chat("Q", "A", task_id=1, reward=1), chat("Q", task_id=2))
    assert rates(do, "r.jsonl") == [(1, 2)]
    assert "1 record left out" in do("report", "r.jsonl").stderr


@pytest.mark.parametrize(
    ("text", "score"),
    [
        (" 1 ", 1),
        ("0,5", 0.5),
        ("50%", 0.5),
        ("PASS", 1),
        ("False", 0),
        ("nan", None),
        ("1,000", "?"),
        ("good", "?"),
    ],
)
def test_scores_as_text(do, text, score):
    found = printed(do, "show", write("a.json", chat("Q", "A", score=text)))
    assert (found["runs"][0]["score"], len(found["problems"])) == ((None, 1) if score == "?" else (score, 0))


def test_scores_out_of_ten_need_a_pass_mark(do):
    path = case("out-of-ten.jsonl")
    write("other.jsonl", chat("Question 0", "No", model="model-b", task_id="t0", score=1))
    report = printed(do, "report", ".")
    assert report["models"][0]["mean_score"] == 3
    assert {row["completion_rate"] for row in report["models"] + report["variants"]} == {None}
    assert rates(do, path, "--where", "score=1") == [(None, 2)]
    assert "--pass-mark" in do("report", path).stderr
    assert rates(do, path, "--pass-mark", "3") == [(2, 6)]
    assert rates(do, path, "run_001")[1] == (1, 1)  # another benchmark keeps its rate


def test_a_cause_follows_the_pass_mark(do):
    records = [
        chat("Q", "I can't help with that.", task_id=n, score=score) for n, score in enumerate([0, 3, 9])
    ]
    causes = [
        printed(do, "report", write("a.jsonl", *records), *mark)["models"][0]["failures"]
        for mark in ([], ["--pass-mark", "5"], ["--pass-mark", "0"])
    ]
    assert causes == [{}, {"refusal": 2}, {}]


def test_spellings_of_a_model_share_a_row_and_servers_do_not(do):
    names = ["@google/x", "google/x", "Google/X", "google/x", "openai/gpt-4o", "gpt-4o", "azure/gpt-4o"]
    records = [chat("Q", "A", model=name, task_id=n) for n, name in enumerate(names)]
    servers = ["http://a:8000/v1", "http://user:secret@A:8000/v1/", "http://b:8000/v1"]
    records += [chat("Q", "A", model="qwen", task_id=n, base_url=url) for n, url in enumerate(servers)]
    done = do("report", write("a.jsonl", *records), "--json")
    rows = sorted((row["model"], row["runs"]) for row in json.loads(done.stdout)["models"])
    assert rows == [("azure/gpt-4o", 1), ("google/x", 4), ("openai/gpt-4o", 2), ("qwen", 1), ("qwen", 2)]
    assert "secret" not in done.stdout and rates(do, "a.jsonl", "--where", "model=@google/x") == [(None, 4)]


def test_a_batch_begun_before_servers_were_recorded_stays_one_row(do, tmp_path):
    for n, server in enumerate([{}, {"server": "abc123"}]):
        settings = {"custom_endpoint": True, **server}
        events = run_events(
            run_id=str(n), cell=f"test-model__baseline__{n}@x", variant="baseline", settings=settings
        )
        write_run(tmp_path / f"{n}.jsonl", events)
    assert rates(do, ".") == [(0, 2)]


def delegating(path, said="Done."):
    """It costs $0.03 itself, and $0.97 in a subagent of turn 2."""
    events, reply = run_events(), Reply(turn=1, text=said, usage=Usage(input_tokens=5000, cost_usd=0.97))
    events.insert(6, Subagent(turn=2, events=[new_header("sub", name="scout"), reply]))
    return write_run(path, events)


def test_spend_is_the_same_everywhere(do, tmp_path):
    path = delegating(tmp_path / "a.jsonl")
    [run], [row] = (
        printed(do, "show", path, "--where", "cost>0.5 input>5k")["runs"],
        printed(do, "report", path)["models"],
    )
    for figures in (run, row):
        assert [figures[f"{part}cost_usd"] for part in ("", "own_", "subagent_")] == [1, 0.03, 0.97]
    assert run["total_input_tokens"] == row["input_tokens"] == 5600
    for command in (["show"], ["report"], ["export", "--to", "markdown", "--out", "-"]):
        text = do(*command, path).stdout
        assert "$1.00" in text and "$0.97" in text
    assert printed(do, "diff", path, "run_001")["figures"]["cost_usd"]["a"] == 1


def test_a_subagents_flags_and_labels_show_from_its_parent(do, tmp_path):
    path = delegating(tmp_path / "a.jsonl", "I can't help with that.")
    [tag] = printed(do, "tag", path, "--where", "tag:refusal")["runs"][0]["tags"]
    assert (tag["turn"], tag["primary"], tag["subagent"]["name"], tag["subagent"]["turn"]) == (
        2,
        False,
        "scout",
        1,
    )
    assert printed(do, "report", path)["models"][0]["tags"] == {"refusal": 1}
    [line] = printed(do, "annotate", path, "--tag", "refusal", "--reject")["labels"]
    assert (line["run"], line["turn"]) == ("sub", 1)
    assert printed(do, "report", path)["models"][0]["tags"] == {}
    [row] = map(json.loads, do("labels", "export", path, "--to", "jsonl").stdout.splitlines())
    assert (row["subagent"], row["decision"]) == ("scout", "rejected")
    do("annotate", path, "--undo")
    assert printed(do, "report", path)["models"][0]["tags"] == {"refusal": 1}


def inspect_log(*samples):
    messages = chat("Q", "A")["messages"]
    records = [
        {"id": n, "epoch": 1, "uuid": f"u{n}", "messages": messages, "model_usage": {}, **sample}
        | {"scores": {name: {"value": value} for name, value in sample["scores"].items()}}
        for n, sample in enumerate(samples)
    ]
    return write("log.json", {"version": 2, "eval": {"task": "t", "model": "m"}, "samples": records})


def test_an_inspect_log_has_one_scorer(do):
    nan = float("nan")
    scores = [{"exact": nan, "judge": "C"}, {"exact": "I", "judge": "C"}, {"judge": "I"}]
    path = inspect_log(*({"scores": each} for each in scores))
    assert [run["score"] for run in printed(do, "show", path)["runs"]] == [None, 0, None]
    assert rates(do, path, "--scorer", "judge") == [(2, 3)]
    assert rates(do, path) == [(0, 3)] and "2 without a score" in do("report", path).stdout
    assert "--scorer takes exact, judge" in do("show", path, "--scorer", "typo").stderr


def test_a_nan_in_an_object_of_values_does_not_give_way_to_the_next(do):
    path = inspect_log(*({"scores": {"s": {"first": first, "second": 1}}} for first in (float("nan"), 0)))
    assert [run["score"] for run in printed(do, "show", path)["runs"]] == [None, 0]
    assert rates(do, path, "--scorer", "s.second") == [(2, 2)]


def test_an_invalidated_sample_is_set_apart(do):
    path = inspect_log({"scores": {"s": "I"}}, {"scores": {"s": "C"}, "invalidation": {"reason": "a leak"}})
    [row] = printed(do, "report", path)["models"]
    assert (row["completed"], row["runs"], row["set_apart"]["invalidated"]) == (0, 1, 1)


def test_unnumbered_crashes_in_a_folder_are_trials_and_their_backup_is_not(do):
    write("runs/0.json", chat("Q", "A", task_id="t", reward=1))
    for n in range(1, 4):
        write(f"runs/{n}.json", chat(task_id="t", reward=0))
    shutil.copytree("runs", "backup")
    assert rates(do, "runs") == rates(do, ".") == [(1, 4)]


def test_a_scored_record_with_a_null_reply_is_a_run(do):
    assert rates(do, write("a.jsonl", chat("Q", "A", reward=1), chat("Q", None, reward=0))) == [(1, 2)]


def test_a_scored_beginning_in_the_same_file_is_a_trial_of_its_own(do):
    assert rates(do, write("a.jsonl", chat("Q", "A", reward=0), chat("Q", "A", "R", "B", reward=0))) == [
        (0, 2)
    ]


def test_a_log_that_was_scored_again_counts_with_its_newer_scores(do):
    old = inspect_log({"scores": {"s": "C"}}, {"scores": {"s": "C"}}).rename("old.json")
    os.utime(old, (1, 1))
    new = inspect_log({"scores": {"s": "I"}}, {"scores": {"s": "C"}, "invalidation": {"reason": "a leak"}})
    assert rates(do, old, new) == rates(do, new, old) == [(0, 1)]
    assert "other scores" in do("report", old, new).stderr
