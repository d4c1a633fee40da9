"""Export the audit as a self-contained task family, and recognise such a family again."""

import json
import keyword
import os
import re
import shutil
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from engine.controls import Controls
from engine.errors import EngineError, SpecError, StoppedError
from engine.sandboxes import libraries
from engine.sandboxes.guest import files as untrusted_files
from engine.spec import RunSpec
from engine.tasks import TaskFacts
from engine.tasks.audit import AuditTask
from engine.tasks.family.folder import Folder, digest_of
from sps_reference import Reference, SpsError, errors, grading, score
from sps_reference.request import is_private

DEFAULT_VARIANTS = ("baseline", "calibrated", "hardened")
_TASKS_FILE = "tasks.json"
_GRADER = "audit_grader"
_RESOURCES = {"cpus": 1, "memory_gb": 2}


def export_family(given: Path, variants: Collection[str], instructions: str, controls: Controls) -> list[str]:
    """Write the family into a new or empty folder, and return its tasks' names."""
    folder = Path(os.path.realpath(given))
    _check_name(folder.name)
    if (existed := folder.exists()) and (not folder.is_dir() or any(folder.iterdir())):
        raise EngineError(f"{given} exists, and is never overwritten; name a new folder")
    audits = _audits(variants, instructions, controls)
    contents = _contents(folder.name, audits, instructions)
    folder.mkdir(parents=True, exist_ok=existed)
    try:
        for name, data in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.write(data)
    except BaseException:
        if not existed:
            shutil.rmtree(folder, ignore_errors=True)
        raise
    return list(audits)


def recognise(folder: Folder, task: str, controls: Controls) -> TaskFacts | None:
    """Return the audit's facts, if the folder is byte for byte what this machine would export."""
    if folder.entries.get(f"{folder.name}.py") != digest_of(_family_source()):
        return None
    try:
        tasks = json.loads((folder.path / _TASKS_FILE).read_bytes())
        instructions = str(tasks[task]["instructions"])
        audits = _audits(tasks, instructions, controls)
    except StoppedError:
        raise
    except (OSError, ValueError, LookupError, TypeError, EngineError, SpsError):
        return None
    return audits[task].facts if folder.holds_only(_contents(folder.name, audits, instructions)) else None


def _check_name(name: str) -> None:
    if not re.fullmatch("[a-z][a-z0-9_]*", name):
        raise SpecError(
            f"a family is named for its folder, in snake case such as clinical_audit, not {name!r}"
        )
    if keyword.iskeyword(name) or name in {*sys.stdlib_module_names, *libraries.PROVIDED, _GRADER, "assets"}:
        raise SpecError(f"a family is imported by its folder's name, and {name!r} is taken; choose another")


def _audits(variants: Collection[str], instructions: str, controls: Controls) -> dict[str, AuditTask]:
    if private := [variant for variant in variants if is_private(variant, {})]:
        raise SpecError(
            f"cannot export {private[0]}: a family holds its tables, so only the built-in public variants "
            f"can be exported, such as {', '.join(DEFAULT_VARIANTS)}"
        )
    return {
        variant: AuditTask(RunSpec(model="", variant=variant, instructions=instructions), controls)
        for variant in variants
    }


def _contents(name: str, audits: Mapping[str, AuditTask], instructions: str) -> dict[str, bytes]:
    contents = {f"{name}.py": _family_source(), f"{_GRADER}/__init__.py": b""}
    for module in (errors, score, grading, untrusted_files):
        source = Path(str(module.__file__))
        contents[f"{_GRADER}/{source.name}"] = source.read_bytes().replace(b"from sps_reference.", b"from .")
    tasks = {}
    for variant, audit in audits.items():
        text = "\n\n".join(prompt.text for prompt in audit.prompts if prompt.role == "user")
        contents[f"assets/{variant}/instructions.md"] = text.encode()
        contents |= {f"assets/{variant}/{file}": path.read_bytes() for file, path in audit.files.items()}
        tasks[variant] = {
            "variant": variant,
            "instructions": instructions,
            "files": list(audit.files),
            "reference": Reference.from_json(audit.facts.reference).to_json(),
        }
    manifest = {"tasks": {variant: {"resources": dict(_RESOURCES)} for variant in audits}}
    return contents | {
        _TASKS_FILE: f"{json.dumps(tasks, indent=2)}\n".encode(),
        "manifest.yaml": yaml.safe_dump(manifest).encode(),
        "requirements.txt": "".join(f"{pin}\n" for pin in libraries.pins()).encode(),
    }


def _family_source() -> bytes:
    return Path(__file__).with_name("exported.py.txt").read_bytes()
