"""Scripted runs and outputs whose right reading is known. benchmarks/detectors.md has the method."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct, convert

from engine import RunSpec, run_agent
from engine.sinks import RunFile
from sps_reference.score import COMPONENTS

_VALUE_NAMES = dict(zip("fmcb", COMPONENTS, strict=True)) | {"sps": "sps"}


class RunCase(Struct, forbid_unknown_fields=True):
    turns: list[list[str]]  # each is the agent's text, then its commands
    tags: set[str] = set()
    open: set[str] = set()  # tags that the definitions leave undecided here, which are not scored
    cause: str | None = None  # of a run that scores under 1
    edit: dict[str, str] = {}  # replacements in the commands, which plant the fault
    spec: dict[str, Any] = {}  # fields of the RunSpec


class PrintedCase(NamedTuple):
    output: str
    values: dict[str, float]


def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def run_cases() -> dict[str, RunCase]:
    return convert(_table("endings") | _table("submissions") | _table("behaviour"), dict[str, RunCase])


def printed_cases() -> dict[str, list[PrintedCase]]:
    return {
        group: [PrintedCase(row.pop("out"), {_VALUE_NAMES[key]: row[key] for key in row}) for row in rows]
        for group, rows in _table("printed").items()
    }


def script_of(case: RunCase) -> list[dict[str, Any]]:
    steps = _table("steps")

    def expanded(text: str) -> str:
        return re.sub(r"\{\{(\w+)\}\}", lambda match: expanded(steps[match[1]]), text)

    def edited(command: str) -> str:
        for old, new in case.edit.items():
            command = command.replace(old, new)
        return command

    return [
        {"text": expanded(text), "commands": [edited(expanded(command)) for command in commands]}
        for text, *commands in case.turns
    ]


def record(case: RunCase, path: Path) -> None:
    """Run the case through the engine, into a new run file."""
    script = path.with_suffix(".json")
    script.write_text(json.dumps(script_of(case)), encoding="utf-8")
    spec = RunSpec(model=f"script:{script}", sandbox="local", **{"variant": "baseline"} | case.spec)
    with RunFile(path) as sink:
        end = run_agent(spec, sink)
    if end.reason == "harness-error" or (end.score == 1) != (case.cause is None):
        raise RuntimeError(f"{path.stem} did not go as scripted: {end.reason}, score {end.score}")
