"""Drive a family's container from the host. Each step of the standard is a command that is run as root."""

import json
import shlex
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.errors import EngineError, StoppedError
from engine.sandboxes.docker.container import Machine
from engine.sandboxes.docker.rooted import RootedSandbox
from engine.sandboxes.output import BoundedOutput
from engine.tasks.family.folder import Folder

GUEST_SOURCE = Path(__file__).with_name("guest.py").read_text("utf-8")
_ANSWER_FILE = ".clinsec-answer"
_TAIL_CHARS = 300


@dataclass(frozen=True)
class Plan:
    """Holds everything needed to start a family's container."""

    folder: Folder
    task: str
    image: str
    machine: Machine
    variables: Mapping[str, str]
    timeout_s: float


class Driver(RootedSandbox):
    """Calls a family's methods in its container."""

    def __init__(self, plan: Plan, stop: threading.Event) -> None:
        super().__init__(plan.image, plan.machine, plan.variables)
        self._plan = plan
        self._stop = stop

    def image_has_family(self) -> bool:
        look = f"test -f {shlex.quote(self._plan.folder.name)}.py"
        return self.root.run(look, self._plan.timeout_s, lambda _: None, threading.Event()).code == 0

    def copy_family(self) -> None:
        with tempfile.TemporaryFile() as archive:
            self._plan.folder.write_archive(archive)
            self.unpack(archive)

    def ask(self, step: str, *arguments: str, stoppable: bool = True) -> Any:
        """Run a function of the guest module in a new Python."""
        name, timeout_s = self._plan.folder.name, self._plan.timeout_s
        # The program goes on stdin, since the agent can read any process's arguments.
        program = f"{GUEST_SOURCE}\nmain({json.dumps([step, [name, *arguments]])!r}, {_ANSWER_FILE!r})"
        command = f"rm -f {_ANSWER_FILE}; python3 - <<'END_OF_PROGRAM'\n{program}\nEND_OF_PROGRAM"
        output = BoundedOutput(20_000)
        ending = self.root.run(command, timeout_s, output.add, self._stop if stoppable else threading.Event())
        if ending.stopped:
            raise StoppedError
        found = self.root.read_file(_ANSWER_FILE)
        if ending.timed_out:
            cause = f"{step} took more than {timeout_s:g} s"
        elif not found.content:
            cause = f"{step} gave no answer ({found.note or f'exit code {ending.code}'})"
        elif "value" in (answer := json.loads(found.content)):
            return answer["value"]
        else:
            cause = answer["error"]
        printed = " ".join(self._masked(output.finish()[0]).split())[-_TAIL_CHARS:]
        output_tail = f"; its output ended: {printed}" if printed else ""
        raise EngineError(f"the family {name}: {self._masked(cause)}{output_tail}")

    def _masked(self, text: str) -> str:
        """Mask the variables' values, because an error goes into the run file and a variable may be a key."""
        for name, value in self._plan.variables.items():
            text = text.replace(value, f"${name}") if len(value) >= 8 else text
        return text


class FamilySandbox(Driver):
    """Runs a family's task in its container, from `start` to `teardown`."""

    started = False
    _needs_teardown = False

    def start(self, files: Mapping[str, Path]) -> None:
        super().start(files)
        if not self.image_has_family():
            self.copy_family()
        self._needs_teardown = True  # a start that fails halfway may have made something
        self.ask("start", self._plan.task)
        self.started = True

    def score(self, submission: str) -> float | None:
        """Score the submission, and then tear the task down. A run that was stopped is scored too."""
        score: float | None = self.ask("score", self._plan.task, submission, stoppable=False)
        try:
            self._tear_down()
        except EngineError as error:
            raise EngineError(f"{error}; the score was {score}") from None
        return score

    def close(self) -> None:
        try:
            # Teardown is left to here only after another failure, which is the one to report.
            with suppress(EngineError):
                self._tear_down()
        finally:
            super().close()

    def _tear_down(self) -> None:
        if self._needs_teardown:
            self._needs_teardown = False
            self.ask("teardown", stoppable=False)
