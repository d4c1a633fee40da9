"""Listing many runs quickly: a summary each, cached by file."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from trajectories.annotations.labels import Detached
from trajectories.errors import LogError
from trajectories.finding import (
    LogPath,
    Progress,
    StrPath,
    log_files,
    read_all,
    resolve,
    short_name,
)
from trajectories.formats import open_log, read_log
from trajectories.formats.native_summary import quick_summary
from trajectories.formats.tally import tally_translated
from trajectories.formats.translation import all_subagents
from trajectories.identity import Identity, identity_of
from trajectories.model import Problem, Summary
from trajectories.per_run import PerRun, Worked
from trajectories.run import Run
from trajectories.tagging.tags import Detection, Tag


class SubagentEntry(Struct, array_like=True):
    turn: int  # of the listed run
    identity: Identity


class Entry(Struct):
    """A run in a list."""

    summary: Summary
    identity: Identity
    problems: list[Problem] = []
    subagents: list[SubagentEntry] = []
    # The rest is filled in by trajectories.tagging.listing.
    detection: Detection | None = None
    findings: list[Tag] = []
    tags: tuple[str, ...] = ()  # the names of those that stand
    reviewers: tuple[str, ...] = ()
    detached: list[Detached] = []

    @property
    def own_findings(self) -> list[Tag]:
        return [tag for tag in self.findings if tag.subagent is None]

    @property
    def identities(self) -> list[Identity]:
        """Its own, then its subagents'."""
        return [self.identity, *(subagent.identity for subagent in self.subagents)]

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
    subagents = [SubagentEntry(turn, identity_of(subagent)) for turn, subagent, _ in all_subagents(run)]
    return Entry(run.summary_so_far(), identity_of(run), run.problems, subagents)


def _listed_entry(run: Run) -> Entry:
    tallied = tally_translated(run)
    return entry_of(run) if tallied is None else Entry(*tallied, run.problems)


def _quick_entry(path: str) -> Worked[Entry] | None:
    tallied = quick_summary(path)
    return None if tallied is None else Worked(tallied[0].id, Entry(*tallied))


def _reader() -> PerRun[Entry]:
    return PerRun("summaries", Entry, _listed_entry, _quick_entry)


def _items(reader: PerRun[Entry], file: LogPath) -> list[Entry | Problem]:
    runs, failure = reader.read(file)
    items: list[Entry | Problem] = [found_at(file.path, run.value) for run in runs]
    return [*items, failure] if failure else items


def list_files(files: Iterable[LogPath]) -> Iterator[tuple[LogPath, list[Entry | Problem]]]:
    """A bad file is one problem. In a folder, a file that is no log is nothing."""
    with _reader() as reader:
        yield from ((file, _items(reader, file)) for file in files)


def found_at(path: str, entry: Entry) -> Entry:
    """Give a cached entry its path, since the same file may have been listed from another folder."""
    entry.summary.path = entry.identity.path = path
    for subagent in entry.subagents:
        subagent.identity.path = path
    entry.problems = [Problem(path, problem.line, problem.message) for problem in entry.problems]
    return entry


def list_runs(
    *paths: StrPath, progress: Progress | None = None, others: list[str] | None = None
) -> Iterator[Entry | Problem]:
    """`others` collects the files of folders that hold no run."""
    with _reader() as reader:
        yield from read_all(paths, partial(_items, reader), progress, others)


def open_entry(entry: Entry) -> Run:
    for run in read_log(open_log(Path(entry.summary.path))):
        if run.id == entry.summary.id:
            return run
    raise LogError(f"{entry.summary.path} no longer holds this run")
