"""The form that asks how to fork a run, and starts the fork."""

import asyncio
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Label, Static

from engine.errors import EngineError
from engine.fork import Origin, read_recorded_run, spec_to_continue
from engine.live.detached import start_detached
from engine.live.host import Job
from trajectories import LogError, Run
from trajectories.util.text import one_line
from tui.screens.dialogs.prompt import wait_for_typed_keys


class ForkForm(ModalScreen[Path | None]):
    """Returns the new run's file, or None if it is cancelled."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+c", "cancel", priority=True),
        Binding("tab,down", "move(1)", priority=True),
        Binding("shift+tab,up", "move(-1)", priority=True),
        Binding("enter", "start", priority=True),
    ]

    def __init__(self, run: Run, turn: int) -> None:
        super().__init__()
        self._run = run
        self._turn = turn
        self._starting = False
        hints = {
            "message": "optional: said to the agent first",
            "model": one_line(run.header.model or ""),
            "base_url": "optional: the model's server",
            "sandbox": "docker or bubblewrap, whichever works",
        }
        self._inputs = {name: Input(placeholder=hint, compact=True) for name, hint in hints.items()}
        said = "The recorded commands run again, to rebuild the workspace."
        if run.header.scripted:
            said += "\nA script ignores messages: try another model, such as scripted:clean."
        self._status = Static(Content(said))

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title = f"Fork after turn {self._turn}"
            box.border_subtitle = "enter start · tab next field · esc cancel"
            for name, field in self._inputs.items():
                yield Horizontal(Label(name.replace("_url", " URL")), field)
            yield self._status

    def on_mount(self) -> None:
        self.set_focus(self._inputs["message"])

    def action_cancel(self) -> None:
        # Leaving now would hide a run that goes on to spend money.
        if not self._starting:
            self.dismiss(None)

    def action_move(self, step: int) -> None:
        (self.focus_next if step > 0 else self.focus_previous)()

    async def action_start(self) -> None:
        for field in self._inputs.values():
            await wait_for_typed_keys(field)
        if not self._starting:
            self._starting = True
            self._show_status("Starting…")
            self.run_worker(self._start())

    def _show_status(self, text: str, *, failed: bool = False) -> None:
        self._status.update(Content(one_line(text)))
        self._status.set_class(failed, "-failed")

    async def _start(self) -> None:
        choices = {name: field.value.strip() for name, field in self._inputs.items() if field.value.strip()}
        origin = Origin(str(self._run.path), self._turn, choices.pop("message", None))
        app = self.app

        def start() -> Path:
            job = Job(spec_to_continue(read_recorded_run(origin).header, choices), origin=origin)
            return start_detached(job, lambda text: app.call_from_thread(self._show_status, text))

        try:
            self.dismiss(await asyncio.to_thread(start))
        except (EngineError, LogError) as error:
            self._starting = False
            self._show_status(str(error), failed=True)
