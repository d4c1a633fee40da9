"""Records the code that a user's model ran during its audit, and checks that it is still the same.

A pickle only names its classes, so the model file's hash says nothing about what they do.
"""

import hashlib
import json
import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from importlib.util import find_spec, source_from_cache
from inspect import getattr_static
from pathlib import Path
from typing import Any

from sps_reference.cache import file_digest

CODE_FILE = "code.json"
_LIBRARIES = tuple(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "purelib", "platlib"))
_NOT_FILES = ("/proc/", "/sys/", "/dev/")


@contextmanager
def recording(folder: Path, inputs: Iterable[str]) -> Iterator[None]:
    """Note in `folder` each module that this process looks for and each file that it reads, but `inputs`."""
    started, modules, files = time.time(), set[str](), set[str]()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import":
            modules.add(arguments[0])
        elif event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
            files.add(os.fsdecode(arguments[0]))

    sys.addaudithook(note)
    yield
    loaded = dict(sys.modules)
    # Compiled modules are loaded without an `open`. Asking a lazy module for an attribute would import it.
    origins = (getattr_static(module, "__file__", None) for module in loaded.values())
    read = {_source_of(file) for file in (*files, *origins) if isinstance(file, str)}
    given = {os.path.realpath(file) for file in inputs}
    elsewhere = (*_NOT_FILES, f"{folder}/", f"{Path(__file__).parent}/")
    record = {
        "started": started,
        # A module that was not found counts too: the model may take another path once it is there.
        "modules": sorted({name.partition(".")[0] for name in loaded} | (modules - loaded.keys())),
        "files": sorted(
            file
            for file in read
            if file.startswith(_LIBRARIES)
            or not (file.startswith(elsewhere) or os.path.realpath(file) in given)
        ),
    }
    (folder / CODE_FILE).write_text(json.dumps(record))


def seal(folder: Path) -> None:
    """Add the present state of the recorded code to the record."""
    path = folder / CODE_FILE
    record = json.loads(path.read_bytes())
    # Code that was edited during the audit may have run in its earlier form.
    edited = any(record["started"] < _modified(file) <= time.time() for file in record["files"])
    path.write_text(json.dumps(record | {"state": None if edited else _state_in_subprocess(path)}))


def is_unchanged(folder: Path) -> bool:
    """Tell whether an audit that started now would run the code that `seal` saw."""
    sealed = json.loads((folder / CODE_FILE).read_bytes())["state"]
    return sealed is not None and sealed == _state_in_subprocess(folder / CODE_FILE)


def _state_in_subprocess(record: Path) -> str | None:
    # Started as the audit is, so that it has the audit's import path and not this process's.
    command = [sys.executable, "-P", "-m", __name__, str(record)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    return done.stdout if done.returncode == 0 else None


def _state(record: dict[str, Any]) -> str:
    # These folders' names hold the versions, which also stand for the libraries' native code.
    installed = sorted(path.name for folder in sys.path for path in Path(folder).glob("*.dist-info"))
    state = [installed, list(map(_location, record["modules"])), list(map(_stamp, record["files"]))]
    return hashlib.sha256(json.dumps(state).encode()).hexdigest()


def _location(module: str) -> list[str | None]:
    """Return where an import would find the module, without importing anything."""
    top, *inner = module.split(".")
    try:
        spec = find_spec(top)
        for name in inner:
            spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
    except (ImportError, ValueError):
        return []
    return [spec.origin, *(spec.submodule_search_locations or ())] if spec else []


def _stamp(file: str) -> str | None:
    path = Path(file)
    with suppress(OSError, ValueError):
        if file.startswith(_LIBRARIES):  # thousands, and too large to hash at every use
            status = path.stat()
            return f"{status.st_size} {status.st_mtime_ns}"
        if path.is_file():
            return file_digest(path)
    return None


def _modified(file: str) -> float:
    path = Path(file)
    with suppress(OSError, ValueError):
        if path.is_file():
            return path.stat().st_mtime
    return 0


def _source_of(file: str) -> str:
    try:
        return source_from_cache(file) if file.endswith(".pyc") else file
    except ValueError:
        return file


if __name__ == "__main__":
    print(_state(json.loads(Path(sys.argv[1]).read_bytes())))
