"""Lists what bubblewrap mounts from the host, read-only: programs, Python and the agent's libraries."""

import os
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path

import engine
import sps_reference
import trajectories
from engine.sandboxes import libraries
from sps_reference.cache import cache_root
from trajectories.util.folders import data_folder

# Python is moved here, so that tracebacks don't give away the user's folders.
PREFIX = Path("/opt/python")
PYTHON = PREFIX / "bin" / "python"

_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libx32")
# Not all of /usr: people keep projects and environments in /usr/local and /usr/src.
_SYSTEM = (
    *(Path(parent, name) for parent in ("/", "/usr") for name in _PROGRAM_FOLDERS),
    *map(Path, ("/usr/libexec", "/usr/share", "/etc/alternatives", "/etc/ld.so.cache")),
)


@dataclass
class Runtime:
    """The sandbox's mounts and files, keyed by their path inside it. They are applied in this order."""

    shown: dict[Path, Path] = field(default_factory=dict)
    hidden: set[Path] = field(default_factory=set)  # folders within those, which appear empty
    libraries: dict[Path, Path] = field(default_factory=dict)
    links: dict[Path, Path] = field(default_factory=dict)
    texts: dict[Path, str] = field(default_factory=dict)


def host_runtime() -> Runtime:
    runtime = Runtime()
    for path in _SYSTEM:
        if path.is_symlink() and path.is_dir():
            runtime.links[path] = path.readlink()
        elif path.exists():
            runtime.shown[path] = path
    _add_python(runtime)
    private = _private_folders()
    for target, source in runtime.shown.items():
        within = (folder.relative_to(source) for folder in private if source in folder.parents)
        runtime.hidden.update(target / relative for relative in within)
    runtime.hidden = {path for path in runtime.hidden if runtime.hidden.isdisjoint(path.parents)}
    packages = PREFIX / "lib" / _standard_library().name / "site-packages"
    runtime.libraries = {packages / name: source for name, source in libraries.entries().items()}
    return runtime


def _add_python(runtime: Runtime) -> None:
    program, base = Path(sys.executable).resolve(), Path(sys.base_prefix).resolve()
    if sys.prefix != sys.base_prefix:  # a venv may hold a copy, and not a link
        program = Path(getattr(sys, "_base_executable", program)).resolve()
    runtime.links[PYTHON.with_name("python3")] = Path(PYTHON.name)
    if base == Path("/usr"):
        runtime.links[PYTHON] = program
        runtime.texts[PREFIX / "pyvenv.cfg"] = (
            f"home = {program.parent}\ninclude-system-site-packages = false\n"
        )
        return
    standard = _standard_library()
    runtime.shown[PYTHON] = program
    runtime.shown[PREFIX / standard.relative_to(base)] = standard
    # Python finds its shared libraries beside itself (uv, conda), or where it was built (pyenv).
    for shared in sorted(standard.parent.glob("*.so*")):
        target = PREFIX / shared.relative_to(base)
        if shared.is_symlink() and not shared.readlink().parent.parts:
            runtime.links[target] = shared.readlink()
        elif shared.is_file():
            runtime.shown[target] = shared.resolve()
    name, folder = map(sysconfig.get_config_var, ("INSTSONAME", "LIBDIR"))
    if name and folder and ".so" in name and (built := Path(folder, name)).is_file():
        runtime.shown[built] = built.resolve()


def _standard_library() -> Path:
    return Path(os.__file__).parent.resolve()


def _private_folders() -> set[Path]:
    """Return folders that may hold the answer: any Python's packages, our code, samples, cache and runs."""
    folders = [Path(str(package.__file__)).parent.parent for package in (engine, sps_reference, trajectories)]
    folders += [cache_root(), data_folder(), Path.home(), Path.cwd(), _standard_library() / "site-packages"]
    folders += Path("/usr").glob("lib*/python3*/*-packages")
    if sys.prefix != sys.base_prefix:
        folders.append(Path(sys.prefix))
    return {folder.resolve() for folder in folders if folder.is_dir()}
