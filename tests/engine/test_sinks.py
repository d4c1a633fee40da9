from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.sinks import RunFile
from trajectories.events import new_header
from trajectories.util.errors import LogError


def record(folder):
    with RunFile(folder=folder) as file:
        file.write(new_header("id"))
    return file.path.name


def test_runs_that_start_at_once_get_the_next_numbers(tmp_path):
    (tmp_path / "audit_007.jsonl").touch()
    with ThreadPoolExecutor(8) as pool:
        names = sorted(pool.map(record, [tmp_path] * 40))
    assert names == [f"audit_{number:03}.jsonl" for number in range(8, 48)]


def test_a_folder_that_cannot_be_made_is_an_error(tmp_path):
    (tmp_path / "runs").touch()
    with pytest.raises(LogError, match="cannot create"):
        record(tmp_path / "runs")
