import pytest


@pytest.fixture(autouse=True)
def readers_crash_openly(own_folders, monkeypatch):
    """A reader's bug is otherwise reported as a problem of the file, which these tests allow."""
    monkeypatch.setenv("CLINSEC_DEBUG", "1")
