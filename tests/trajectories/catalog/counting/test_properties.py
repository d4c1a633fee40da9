"""However a set of runs is laid out in files, its counts and its labels stay the same."""

import gzip
import json
import random
import shutil
from pathlib import Path

import pytest

from tests.trajectories.catalog.counting.chats import chat, label, printed


def random_runs(chance):
    """They open alike and share ids as far as can be, and each has a turn of its own."""
    shared = chance.choice([{}, {"run_id": "nightly"}])
    runs = []
    for number in range(chance.randint(4, 9)):
        facts = {
            "model": chance.choice("ab"),
            "task_id": chance.choice("xy"),
            "reward": chance.choice([0, 1]),
        }
        ids = shared or chance.choice([{}, {"conversation_id": str(chance.randint(1, 2))}])
        runs.append(chat("Help.", "With what?", "This.", f"run {number}", cost=1.0, **facts, **ids))
    crashed = [
        {"model": "a", "task_id": "x", "trial": n, "reward": 0, "messages": [], **shared} for n in range(2)
    ]
    return runs + crashed[: chance.randint(0, 2)]


def lay_out(chance, runs, copies):
    """Split, merge, rename, reorder and reformat them. `copies` are earlier states, in another file."""
    shutil.rmtree("runs", ignore_errors=True)
    files = {}
    for run in chance.sample(runs, len(runs)):
        files.setdefault(f"runs/{chance.choice(['', 'sub/'])}{chance.randint(0, 3)}.json", []).append(run)
    for name, records in (files | {"runs/old": copies}).items():
        if len(records) == 1 and chance.random() < 0.5:
            text = json.dumps(records[0], indent=2)
        elif chance.random() < 0.5:
            text = json.dumps(records, indent=1, sort_keys=True)
        else:
            text = "".join(json.dumps(record) + "\r\n" for record in records)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(gzip.compress(text.encode()) if chance.random() < 0.2 else text.encode())


def own_words(do):
    """Each run's address, with the turn that only it has."""
    runs = printed(do, "show", "runs", "--steps")["runs"]
    return {f"{run['path']}#{run['id']}": run["steps"][1]["text"] for run in runs if run["steps"]}


@pytest.mark.parametrize("seed", range(12))
def test_counts_and_labels_survive_any_layout(do, seed):
    chance = random.Random(seed)
    runs, labelled = random_runs(chance), set()
    expected = {
        model: (len(own), sum(run["reward"] for run in own))
        for model in "ab"
        if (own := [run for run in runs if run["model"] == model])
    }
    for _ in range(4):
        copies = json.loads(json.dumps(chance.sample(runs, 2)))
        for run in runs:
            if run["messages"] and chance.random() < 0.3:
                run["messages"] += chat("Go on.", "Going on.")["messages"]
        lay_out(chance, runs, copies)
        words = own_words(do)
        for target in chance.sample(sorted(words), 2):
            label(do, target, words[target])
            labelled.add(words[target])
        report = printed(do, "report", "runs")
        assert {row["model"]: (row["runs"], row["completed"]) for row in report["models"]} == expected
        assert (report["duplicates"], report["problems"]) == (2, [])
        for run in printed(do, "tag", "runs")["runs"]:
            own = words.get(f"{run['path']}#{run['id']}")
            assert {tag["evidence"] for tag in run["tags"] if tag["source"] == "manual"} == {own} & labelled
            assert run["detached"] == []
