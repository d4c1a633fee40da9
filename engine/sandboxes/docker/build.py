"""Runs one image build, and follows its log."""

import re
import tempfile
from collections.abc import Callable
from contextlib import suppress

import docker
from docker.errors import DockerException

from engine.controls import Controls
from engine.errors import StoppedError
from engine.sandboxes.docker import recipe
from engine.sandboxes.docker.client import docker_errors

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def build(api: docker.APIClient, base_id: str, controls: Controls, *, copy: bool) -> str:
    """Build the image, and return its tag."""
    tag, log = recipe.tag(base_id), _Log(controls.on_progress)
    with (
        docker_errors("cannot build the image", "try another --base-image"),
        tempfile.TemporaryFile() as context,
    ):
        recipe.write_context(context, base_id, controls.stop, copy=copy)
        for event in api.build(
            fileobj=context,
            custom_context=True,
            tag=tag,
            rm=True,
            forcerm=True,
            decode=True,
            network_mode="none" if copy else None,
        ):
            if controls.stop.is_set():
                raise StoppedError  # Docker gives up when we hang up, and the next build reuses the steps
            if "error" in event:
                for layer in reversed(log.new_layers):
                    with suppress(DockerException):
                        api.remove_image(layer, noprune=True)
                # The error only repeats the command; its cause is what the command said last.
                raise DockerException(log.last_output or event["error"])
            for line in _COLOUR.sub("", event.get("stream", "")).splitlines():
                log.read(line.strip())
    return tag


class _Log:
    def __init__(self, on_progress: Callable[[str], None]) -> None:
        self.last_output = ""
        self.new_layers: list[str] = []
        self._on_progress = on_progress
        self._step_is_new = False

    def read(self, line: str) -> None:
        if step := re.match(r"(?i)Step (\d+)/\d+", line):
            self._on_progress(f"Building: {step[0].lower()}")
            self.last_output, self._step_is_new = "", step[1] != "1"  # the first is the base
        elif line.startswith(("Collecting", "Installing collected")):
            self._on_progress(f"Building: {line[:70]}")
        elif line == "---> Using cache":
            self._step_is_new = False
        elif self._step_is_new and (layer := re.fullmatch("---> ([0-9a-f]{12})", line)):
            self.new_layers.append(layer[1])
        elif line and not line.startswith(("--->", "Removing intermediate", "[notice]")):
            self.last_output = line
