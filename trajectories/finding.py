"""From what the user typed (files, folders, sample names, PATH#ID) to runs."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from trajectories.errors import LogError, UnknownFormatError
from trajectories.formats import read_file
from trajectories.model import Problem
from trajectories.run import Run
from trajectories.samples import SAMPLES, find_sample

StrPath = str | os.PathLike[str]
OnProblem = Callable[[Problem], None]

_LOG_ENDINGS = (".json", ".jsonl", ".ndjson", ".traj", ".eval", ".gz", ".log", ".txt", ".csv", ".tsv")
LABEL_FILES = "clinsec-labels"  # how their names start
SUPERSEDED = ".superseded"  # where a batch keeps the runs of requests that were edited since
_NEVER_LOGS = frozenset({SUPERSEDED, ".git", ".venv", "node_modules", "__pycache__", "site-packages"})


class Target(NamedTuple):
    path: Path
    run_id: str | None = None


class LogPath(NamedTuple):
    path: str  # not a Path, which would be most of the cost of listing a folder again
    run_id: str | None = None
    named: bool = True  # by the user, not met in a folder


Progress = Callable[[Sequence[LogPath]], Iterable[LogPath]]  # passes the files on, and sees how far they are


def resolve(argument: StrPath) -> Target:
    """A file that exists wins over a sample of the same name, and over reading # as a separator."""
    text = os.fspath(argument)
    before, _, run_id = text.rpartition("#")
    candidates = [(text, None), (before, run_id)] if before else [(text, None)]
    for name, wanted in candidates:
        path = Path(name) if os.path.lexists(name) else find_sample(name)
        if path is not None:
            return Target(path, wanted)
    raise LogError(f"{text}: no such file, folder or sample")


def log_files(target: Target) -> Iterator[LogPath]:
    if target.path.is_dir():
        yield from _walk(str(target.path), target.run_id)
    else:
        # `runs/*.jsonl` names the label file too, which is no more a log than if it were met in the folder.
        yield LogPath(str(target.path), target.run_id, named=not target.path.name.startswith(LABEL_FILES))


def files_by_target(
    paths: Iterable[StrPath], progress: Progress | None = None
) -> Iterator[tuple[Target, Iterator[LogPath]]]:
    targets = [resolve(path) for path in paths]
    if progress is None:
        yield from ((target, log_files(target)) for target in targets)
        return
    files = [list(log_files(target)) for target in targets]
    watched = iter(progress(list(chain.from_iterable(files))))
    for target, its_files in zip(targets, files, strict=True):
        yield target, islice(watched, len(its_files))
    next(watched, None)  # lets it finish


def _walk(folder: str, run_id: str | None) -> Iterator[LogPath]:
    try:
        with os.scandir(folder) as found:
            items = sorted(found, key=lambda item: item.name)
    except OSError:
        yield LogPath(folder, run_id)  # opening it fails in turn, so it is reported and not passed over
        return
    for item in items:
        if (item.name.lower().endswith(_LOG_ENDINGS) or "." not in item.name) and _is_file(item):
            yield LogPath(item.path.removeprefix("./"), run_id, False)
    for item in items:
        if item.is_dir(follow_symlinks=False) and item.name not in _NEVER_LOGS:
            yield from _walk(item.path, run_id)


def _is_file(item: os.DirEntry[str]) -> bool:
    """Not a pipe or a socket, which would block, nor a loop of links."""
    try:
        return item.is_file()
    except OSError:
        return False


def runs_in(file: LogPath) -> Iterator[Run | Problem]:
    """A file that cannot be read is one problem. In a folder, a file that is no log is none."""
    try:
        yield from (run for run in read_file(Path(file.path)) if file.run_id in (None, run.id))
    except LogError as error:
        if file.named or not isinstance(error, UnknownFormatError):
            yield Problem(file.path, None, str(error))


def load_runs(
    *paths: StrPath, on_problem: OnProblem | None = None, progress: Progress | None = None
) -> Iterator[Run]:
    """Every run in these files and folders. A bad file raises LogError, unless `on_problem` takes it."""
    for target, files in files_by_target(paths, progress):
        yield from _runs_of(target, files, on_problem)


def _runs_of(target: Target, files: Iterable[LogPath], on_problem: OnProblem | None) -> Iterable[Run]:
    found = False
    for file in files:
        for item in runs_in(file):
            found = True
            if isinstance(item, Run):
                yield item
            elif on_problem is None:
                raise LogError(str(item))
            else:
                on_problem(item)
    if not found and not target.path.name.startswith(LABEL_FILES):
        if on_problem is None:
            raise LogError(str(nothing_found(target)))
        on_problem(nothing_found(target))


def nothing_found(target: Target) -> Problem:
    lacking = f"no run with the id {target.run_id}" if target.run_id else "no agent logs found"
    return Problem(str(target.path), None, lacking)


def open_run(path: StrPath) -> Run:
    """The one run at `path`. Use PATH#ID where there are several."""
    runs = load_runs(path)
    run = next(runs, None)
    if run is None:
        raise LogError(f"{path} holds labels, not a run")
    if next(runs, None) is not None:
        raise LogError(f"{path} holds several runs; pick one as PATH#ID, such as {run.path}#{run.id}")
    return run


def address(path: StrPath, run_id: str, name: str | None) -> str:
    """What opens this run on a command line. A run with a name may share its file."""
    file = Path(path)
    text = file.name if file.parent == SAMPLES and not os.path.lexists(file.name) else os.fspath(path)
    return f"{text}#{run_id}" if name else text


def short_name(path: StrPath) -> str:
    """A log's file name without its endings; with its folder's, where all logs have the same name."""
    *folders, name = os.fspath(path).split("/")
    while name.endswith(_LOG_ENDINGS) and (stem := name.rpartition(".")[0]):
        name = stem
    name = name.removesuffix(".trajectory")
    folders = [folder for folder in folders if folder not in ("agent", ".", "..", "")]
    return f"{folders[-1]}/{name}" if folders and name in ("trajectory", "output", "events") else name
