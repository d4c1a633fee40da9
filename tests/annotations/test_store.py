from trajectories.annotations import store as store_module
from trajectories.annotations.labels import new_label
from trajectories.annotations.store import LabelStore


def review(run_id, rater="ada"):
    return [new_label(run_id, rater, "review", "review")]


def test_saving_for_many_runs_reads_no_file_again(tmp_path, data, monkeypatch):
    path, store, reads, read = str(tmp_path / "runs.jsonl"), LabelStore(), [], store_module.read_labels
    monkeypatch.setattr(store_module, "read_labels", lambda file: reads.append(file) or read(file))
    for run_id in map(str, range(20)):
        assert not store.history(path, run_id)
        store.add(path, review(run_id), native=True)
    assert len(reads) == 2  # the folder's file, and the user's copy
    assert store.history(path, "7") == LabelStore().history(path, "7") != []


def test_what_another_wrote_between_two_saves_is_seen(tmp_path, data):
    path, store = str(tmp_path / "runs.jsonl"), LabelStore()
    store.add(path, review("1"), native=True)
    assert store.current(path, "1")
    LabelStore().add(path, review("1", "ben"), native=True)
    store.add(path, review("2"), native=True)
    assert {label.rater for label in store.current(path, "1")} == {"ada", "ben"}
