import os
import stat

import pytest

from trajectories import LogError
from trajectories.export import write_new_file
from trajectories.util.atomic import atomic_write


def test_an_export_has_no_name_until_it_is_whole_and_its_draft_is_as_private(tmp_path):
    path = tmp_path / "run.html"

    def chunks():
        yield b"half"
        (draft,) = tmp_path.iterdir()
        assert draft.name.startswith(".") and draft.stat().st_mode & 0o777 == 0o600
        yield b" and half"

    write_new_file(path, chunks(), owner_only=True)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"half and half"


def test_an_export_yields_to_a_file_that_appears_meanwhile(tmp_path):
    path = tmp_path / "run.html"

    def chunks():
        path.write_bytes(b"theirs")
        yield b"ours"

    with pytest.raises(LogError, match="never overwritten"):
        write_new_file(path, chunks())
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"theirs"


def test_a_replacement_keeps_the_mode_and_an_interrupted_one_changes_nothing(tmp_path):
    path = tmp_path / "tags.toml"
    path.touch()
    path.chmod(0o664)
    with atomic_write(path, keep_mode=True) as file:
        file.write(b"first")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"second")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"first"
    assert path.stat().st_mode & 0o777 == 0o664


def test_a_draft_is_synced_whole_before_it_takes_its_name_and_the_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "run.html", []

    def note(descriptor):
        status = os.fstat(descriptor)
        synced.append(("folder" if stat.S_ISDIR(status.st_mode) else status.st_size, path.exists()))

    monkeypatch.setattr(os, "fsync", note)
    write_new_file(path, [b"whole"])
    assert synced == [(5, False), ("folder", True)]
