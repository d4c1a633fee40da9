"""Loads the built-in scripted agents. Each is a TOML file whose `[[turn]]` tables make up a script.

In a command, `{{name}}` stands for the code in `steps/name.txt`, which the agents share.
"""

import re
import tomllib
from pathlib import Path

from engine import registry
from engine.providers.agents import obstacles
from engine.providers.script import ScriptTurn, parse_script

FORGETFUL = "forgetful"  # stops early, and goes on when reminded
_FOLDER = Path(__file__).parent
_STEP = re.compile(r"\{\{(\w+)\}\}")


def agent_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("[!_]*.toml"))


def auditor_names() -> list[str]:
    """Return the names of the scripted auditors, including those that are assembled in code."""
    return [*agent_names(), FORGETFUL, *obstacles.NAMES]


def load_agent(name: str) -> list[ScriptTurn]:
    registry.require_known("scripted agent", name, agent_names())
    return read_agent(name)


def read_agent(name: str) -> list[ScriptTurn]:
    items = tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8"))["turn"]
    return [
        turn._replace(commands=tuple(map(_with_steps, turn.commands))) for turn in parse_script(items, name)
    ]


def _with_steps(code: str) -> str:
    return _STEP.sub(lambda match: _with_steps(_read_step(match[1])), code).strip("\n")


def _read_step(name: str) -> str:
    return (_FOLDER / "steps" / f"{name}.txt").read_text("utf-8")
