import errno
import os

import pytest
from msgspec.structs import replace

from tests.builders import encoded, run_events
from trajectories.formats.writer import RunWriter
from trajectories.util.errors import RecordingError


def record(path, events):
    with RunWriter(path) as writer:
        for event in events:
            writer.write(event)


@pytest.fixture
def synced(monkeypatch):
    """The status of each file or folder when it was synced."""
    statuses = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: statuses.append(os.fstat(descriptor)))
    return statuses


def sizes_of(path, synced):
    return [status.st_size for status in synced if status.st_ino == path.stat().st_ino]


def test_a_run_is_synced_after_each_reply_and_at_its_end(tmp_path, synced):
    events, path = run_events(), tmp_path / "run.jsonl"
    record(path, events)
    assert sizes_of(path, synced) == [len(encoded(events[:lines])) for lines in (3, 5, 7, 9)]


def test_a_new_file_has_its_folder_synced_and_so_has_a_new_folder(tmp_path, synced):
    record(tmp_path / "runs" / "run.jsonl", [])
    assert [status.st_ino for status in synced] == [(tmp_path / "runs").stat().st_ino, tmp_path.stat().st_ino]


def test_a_fork_is_first_synced_at_its_own_reply(tmp_path, synced):
    header, *events = run_events()
    events = [header, *(replace(event, inherited=True) for event in events[:5]), events[5]]
    record(tmp_path / "fork.jsonl", events)
    assert sizes_of(tmp_path / "fork.jsonl", synced) == [len(encoded(events))]


def failing_with(code):
    def fail(_):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_failed_sync_stops_a_run_unless_the_file_system_has_none(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing_with(errno.EINVAL))
    record(tmp_path / "a.jsonl", run_events())
    assert (tmp_path / "a.jsonl").read_bytes().count(b"\n") == 9
    monkeypatch.setattr(os, "fsync", failing_with(errno.ENOSPC))
    with pytest.raises(RecordingError, match="No space left"):
        record(tmp_path / "b.jsonl", run_events())
    assert (tmp_path / "b.jsonl").read_bytes().count(b"\n") == 3
