"""Define the tools that a model can call."""

import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from engine.controls import Controls
from engine.sandboxes import Sandbox
from engine.sandboxes.output import BoundedOutput
from trajectories.events import Call, Result


class Tool(Protocol):
    name: str
    description: str
    parameters: Mapping[str, Any]  # a JSON Schema

    def run(self, call: Call, sandbox: Sandbox, controls: Controls) -> Result: ...


class BashTool:
    name = "bash"
    parameters: Mapping[str, Any] = {
        "type": "object",
        "properties": {"command": {"type": "string", "description": "The command to run."}},
        "required": ["command"],
        "additionalProperties": False,
    }

    def __init__(
        self, timeout_s: float, max_output_bytes: int, mask: Callable[[str], str] | None = None
    ) -> None:
        self._mask = mask
        self._timeout_s = timeout_s
        self._max_output_bytes = max_output_bytes
        self.description = (
            "Run a command in a new bash shell that starts in your home folder. Files persist between "
            f"calls; variables and the working folder do not. A command is ended after {timeout_s:g} "
            f"seconds, and the middle of any output beyond {max_output_bytes} bytes is cut."
        )

    def run(self, call: Call, sandbox: Sandbox, controls: Controls) -> Result:
        if call.command is None:
            return Result(call_id=call.id, output='[The tool needs a "command" string.]', is_error=True)
        output = BoundedOutput(self._max_output_bytes)

        def collect(chunk: bytes) -> None:
            output.add(chunk)
            if self._mask is None:
                controls.on_output(call.id, chunk)

        started = time.monotonic()
        ending = sandbox.run(call.command, self._timeout_s, collect, controls.stop)
        text, omitted_bytes = output.finish()
        if self._mask:
            # Masking a row needs the lines around it, so nothing is shown until the output is complete.
            text = self._mask(text)
            controls.on_output(call.id, text.encode())
        if ending.timed_out:
            text = _with_line(text, f"[The command timed out after {self._timeout_s:g} s and was ended.]")
        elif ending.stopped:
            text = _with_line(text, "[The command was ended because the run was interrupted.]")
        return Result(
            call_id=call.id,
            output=text,
            exit_code=ending.code,
            is_error=ending.stopped,
            timed_out=ending.timed_out,
            duration_s=round(time.monotonic() - started, 3),
            omitted_bytes=omitted_bytes,
        )


def _with_line(text: str, line: str) -> str:
    return text + line if not text or text.endswith("\n") else f"{text}\n{line}"
