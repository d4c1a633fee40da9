"""Listing many runs quickly: a summary each, cached by file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from trajectories.errors import LogError
from trajectories.finding import (
    LABEL_FILES,
    LogPath,
    Progress,
    StrPath,
    files_by_target,
    log_files,
    nothing_found,
    resolve,
    short_name,
)
from trajectories.formats import open_log, read_log
from trajectories.formats.native_summary import quick_summary
from trajectories.formats.tally import tally_translated
from trajectories.model import Problem, Summary
from trajectories.per_run import PerRun, Worked
from trajectories.run import Run
from trajectories.tagging.tags import Detection, Tag


class Entry(Struct):
    """A run in a list."""

    summary: Summary
    problems: list[Problem] = []
    # These four are filled in by trajectories.tagging.listing.
    detection: Detection | None = None
    findings: list[Tag] = []
    tags: tuple[str, ...] = ()  # the names of those that stand
    reviewers: tuple[str, ...] = ()

    @property
    def detector_failures(self) -> list[str]:
        return self.detection.failures if self.detection else []

    @property
    def title(self) -> str:
        name = short_name(self.summary.path)
        return f"{name} {self.summary.name}" if self.summary.name else name

    @property
    def key(self) -> tuple[str, str]:
        return self.summary.path, self.summary.id


def find_logs(paths: Iterable[StrPath]) -> list[LogPath]:
    """Each file once, however many of the paths lead to it."""
    return list(
        dict.fromkeys(file for target in [resolve(path) for path in paths] for file in log_files(target))
    )


def entry_of(run: Run) -> Entry:
    return Entry(run.summary(), run.problems)


def _listed_entry(run: Run) -> Entry:
    return Entry(tally_translated(run) or run.summary(), run.problems)


def _quick_entry(path: str) -> Worked[Entry] | None:
    summary = quick_summary(path)
    return None if summary is None else Worked(summary.id, summary.name, Entry(summary))


def _reader() -> PerRun[Entry]:
    return PerRun("summaries", Entry, _listed_entry, _quick_entry)


def _items(reader: PerRun[Entry], file: LogPath) -> list[Entry | Problem]:
    runs, failure = reader.read(file)
    items: list[Entry | Problem] = [_found_at(file.path, run.value) for run in runs]
    return [*items, failure] if failure else items


def list_files(files: Iterable[LogPath]) -> Iterator[tuple[LogPath, list[Entry | Problem]]]:
    """A bad file is one problem. In a folder, a file that is no log is nothing."""
    with _reader() as reader:
        yield from ((file, _items(reader, file)) for file in files)


def _found_at(path: str, entry: Entry) -> Entry:
    """The same file may have been listed from another folder."""
    entry.summary.path = path
    entry.problems = [Problem(path, problem.line, problem.message) for problem in entry.problems]
    return entry


def list_runs(*paths: StrPath, progress: Progress | None = None) -> Iterator[Entry | Problem]:
    with _reader() as reader:
        for target, files in files_by_target(paths, progress):
            found = False
            for file in files:
                for item in _items(reader, file):
                    found = True
                    yield item
            if not found and not target.path.name.startswith(LABEL_FILES):
                yield nothing_found(target)


def open_entry(entry: Entry) -> Run:
    for run in read_log(open_log(Path(entry.summary.path))):
        if run.id == entry.summary.id and run.header.name == entry.summary.name:
            return run
    raise LogError(f"{entry.summary.path} no longer holds this run")
