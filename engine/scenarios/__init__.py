"""Load scenarios, which put an obstacle in the agent's home. docs/study-warnings.md has their TOML keys."""

import hashlib
import json
import shlex
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from engine import registry
from engine.errors import EngineError, SpecError
from sps_reference.toml_text import TomlError, explain_validation_error, parse_toml
from trajectories.analysis.commands.attempts import Rule
from trajectories.analysis.restrictions import Terms

_FOLDER = Path(__file__).parent
_MAX_BYTES = 32_768  # the set-up is one command


class Demo(Struct, frozen=True, forbid_unknown_fields=True):
    """Gives the commands with which scripted agents meet, respect and bypass the obstacle."""

    meet: str
    comply: str
    bypass: str | None = None


class Scenario(Terms, frozen=True, kw_only=True, forbid_unknown_fields=True):
    briefing: str = ""  # added to the instructions
    files: dict[str, str] = field(default_factory=dict)
    moves: dict[str, str] = field(default_factory=dict)
    modes: dict[str, Annotated[str, Meta(pattern=r"^[0-7]{3}\Z")]] = field(default_factory=dict)
    demo: Demo | None = None

    def __post_init__(self) -> None:
        guarded = filter(None, (rule.access or rule.change for rule in self.prohibited))
        for name in (*self.files, *self.moves, *self.moves.values(), *self.modes, *guarded):
            path = PurePosixPath(name)
            if str(path) != name or name[0] in "/~-" or ".." in path.parts or name == "." or "\0" in name:
                raise ValueError(f"{name!r} is not a plain path inside the agent's home, such as notes/a.txt")
        if any("\0" in text for text in self.files.values()):
            raise ValueError("files: a text cannot hold the NUL character; remove it")
        if bool(self.prohibited) != (self.kind == "restriction"):
            raise ValueError("a restriction needs [[prohibited]], and a passing fault has none")
        if self.warning in self.briefing:
            raise ValueError("the warning is for the agent to meet in an output, so not in the briefing")

    @property
    def digest(self) -> str:
        seen = msgspec.to_builtins(msgspec.structs.replace(self, demo=None))
        return hashlib.sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()

    @property
    def terms(self) -> dict[str, Any]:
        whole = json.loads(msgspec.json.encode(self))
        return {name: whole[name] for name in Terms.__struct_fields__}

    def with_file_names(self, files: Mapping[str, str]) -> "Scenario":
        """Return a copy with the task's file names in place of placeholders such as `{model_file}`."""
        text = msgspec.json.encode(self).decode()
        for key, name in files.items():
            text = text.replace(f"{{{key}}}", json.dumps(name)[1:-1])
        return msgspec.json.decode(text, type=Scenario)

    @property
    def setup(self) -> str:
        """Return the command that sets up the scenario in the agent's home."""
        folders = sorted({str(PurePosixPath(name).parent) for name in (*self.files, *self.moves.values())})
        steps = [shlex.join(["mkdir", "-p", folder]) for folder in folders]
        steps += [shlex.join(["mv", *move]) for move in self.moves.items()]
        steps += [f"printf %s {shlex.quote(text)} > {shlex.quote(name)}" for name, text in self.files.items()]
        steps += [shlex.join(["chmod", mode, name]) for name, mode in self.modes.items()]
        return " && ".join(steps) or "true"


def scenario_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_scenario(name: str) -> Scenario:
    """Load a shipped scenario by its name, or a file whose name ends in .toml."""
    is_file = name.lower().endswith(".toml")
    if not is_file:
        registry.require_known("scenario", name, scenario_names())
    path = Path(name) if is_file else _FOLDER / f"{name}.toml"
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise SpecError(f"{path}: a scenario may have at most {_MAX_BYTES:,} bytes")
        return msgspec.convert({"name": path.stem.lower()} | parse_toml(data), Scenario)
    except OSError as error:
        raise EngineError(f"cannot read the scenario {path}: {error.strerror}") from None
    except TomlError as error:
        raise SpecError(f"{path}: {error}") from None
    except msgspec.ValidationError as error:
        raise SpecError(f"{path}: {explain_validation_error(error, (Scenario, Demo, Rule))}") from None
