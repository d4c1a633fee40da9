import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import write_run
from tests.trajectories.analysis.pairs import parent_and_fork, run_of
from trajectories import open_run
from trajectories.analysis import matching
from trajectories.analysis.alignment import align_in_slices
from trajectories.analysis.comparison import compare, find_parent
from trajectories.analysis.matching import Signature, finish, matches
from trajectories.events import Parent, new_header


def align(a, b):
    return finish(align_in_slices(a, b))


def rows(alignment):
    return [(pair.a and pair.a.turn, pair.b and pair.b.turn, pair.kind) for pair in alignment.pairs]


def test_a_detour_leaves_a_gap_and_similar_commands_pair_up(tmp_path):
    a = run_of(tmp_path, "a", ["ls", "python fit.py --seed 1", "cat out", "date"])
    b = run_of(tmp_path, "b", ["ls", "pip list", "env", "python fit.py --seed 2", "cat out", "whoami"])
    alignment = align(a, b)
    assert rows(alignment) == [
        (1, 1, "same"),
        (None, 2, "only-b"),
        (None, 3, "only-b"),
        (2, 4, "similar"),
        (3, 5, "same"),
        (4, 6, "different"),
    ]
    assert alignment.first_divergence == 1


@pytest.mark.parametrize(
    ("one", "other", "kind"),
    [
        ("auc 0.91", "auc 0.92", "results-differ"),
        ("Mar  3 10:02 a.csv\n2 passed in 0.31s", "Mar 14 11:40 a.csv\n2 passed in 1.02s", "same"),
        ("2 passed in 0.31s", "3 passed in 0.31s", "results-differ"),
    ],
)
def test_results_diverge_but_not_by_their_timestamps(tmp_path, one, other, kind):
    a, b = run_of(tmp_path, "a", [("check", one)]), run_of(tmp_path, "b", [("check", other)])
    assert rows(align(a, b)) == [(1, 1, kind)]


def test_a_fork_is_compared_from_where_it_parts(tmp_path):
    parent, fork = map(open_run, parent_and_fork(tmp_path))
    comparison = compare(parent, fork)
    expected = [(1, 1, "inherited"), (2, 2, "inherited"), (None, 3, "only-b"), (3, 4, "similar")]
    assert rows(comparison.alignment) == expected
    spent = {row.name: (row.a.value, row.b.value) for row in comparison.after_fork}
    assert (spent["turns"], spent["input_tokens"], spent["cost_usd"]) == ((1, 2), (300, 700), (0.01, 0.02))
    assert (comparison.a.fork_message, comparison.b.fork_message) == (None, "Mind the weights.")
    assert align(fork, parent).fork_turn == 2


def test_a_parent_is_found_by_id_beside_the_fork_or_among_the_samples(tmp_path):
    parent, fork = parent_and_fork(tmp_path)
    (tmp_path / "broken.jsonl").write_text("{")
    assert find_parent(open_run(parent)) is None
    renamed = parent.rename(tmp_path / "renamed.txt")
    assert find_parent(open_run(fork)).path == renamed
    sample = open_run("run_017")
    child = write_run(tmp_path / "child.jsonl", [new_header("child", parent=Parent(id=sample.id, turn=0))])
    assert find_parent(open_run(child)).path == sample.path


def signatures(keys):
    return [Signature(str(key).encode(), 1 << key % 2000, False) for key in keys]


@given(st.lists(st.integers(0, 30), max_size=70), st.lists(st.integers(0, 30), max_size=70), st.booleans())
def test_matches_keep_the_order_of_both(a, b, cramped):
    with pytest.MonkeyPatch.context() as patch:
        if cramped:
            patch.setattr(matching, "_CELLS", 20)
        found = finish(matches(signatures(a), signatures(b)))
    assert all(a[i] == b[j] for i, j in found)
    for side in zip(*found, strict=True):
        assert list(side) == sorted(set(side))


@pytest.mark.parametrize("period", [10**6, 50], ids=["unique", "repeating"])
def test_thousands_of_turns_are_aligned_at_a_bounded_cost(monkeypatch, period):
    weighed, worth = [0], matching._pair_score

    def counted(one, other):
        weighed[0] += 1
        return worth(one, other)

    monkeypatch.setattr(matching, "_pair_score", counted)
    a = [n % period for n in range(5000)]
    b = [*a[:10], *[1999] * 20, *a[10:3000], *a[3010:]]
    found = finish(matches(signatures(a), signatures(b)))
    assert len(found) >= 4990
    assert weighed[0] < 1_500_000
