import json

from tests.trajectories.analysis.pairs import parent_and_fork


def test_a_fork_alone_is_compared_with_its_parent(cli, tmp_path):
    parent_and_fork(tmp_path)
    found = json.loads(cli("diff", "fork.jsonl", "--json").stdout)
    assert (found["a"]["id"], found["b"]["id"], len(found["alignment"])) == ("parent", "fork", 4)
    assert found["first_divergence"] == {"a": None, "b": 3, "kind": "only-b", "differs_in": "commands"}
    assert (found["figures"]["score"]["change"], found["sps"]["sps"]["change"]) == (0.6, 22.5)
    assert found["fork"]["after"]["input_tokens"] == {"a": 300, "b": 700, "change": 400}


def test_the_parent_is_found_in_a_batchs_folder(cli, tmp_path):
    parent, fork = parent_and_fork(tmp_path)
    (tmp_path / "study").mkdir()
    parent.rename(tmp_path / "study" / "cell.jsonl")
    assert json.loads(cli("diff", fork, "--json").stdout)["a"]["id"] == "parent"


def test_without_a_terminal_it_prints_text(cli, tmp_path):
    text = " ".join(cli("diff", *parent_and_fork(tmp_path)).stdout.split())
    assert "B was told: Mind the weights. first divergence at turn 3 of B, in commands" in text
    assert "3 python submit.py --equal ~ 4 python submit.py --weighted" in text
    assert "SPS 46.00 ✗ 68.50 ✓ +22.50" in text


def test_one_run_without_a_parent_says_what_to_do(cli, tmp_path):
    parent, fork = parent_and_fork(tmp_path)
    assert "not a fork" in cli("diff", parent, code=2).stderr
    parent.unlink()
    assert "diff PARENT FORK" in cli("diff", fork, code=1).stderr
