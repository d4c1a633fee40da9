"""Runs a container with two supervisors: the agent's, and one for a task's own code, which runs as root."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from engine.sandboxes.docker.client import connect, docker_errors
from engine.sandboxes.docker.container import Machine, Running, link_over, running
from engine.sandboxes.link import PYTHON_ARGUMENTS, Link
from engine.sandboxes.supervised import SupervisedSandbox

ROOT_HOME = "/root"
_ROOT_VARIABLES = {"HOME": ROOT_HOME, "USER": "root", "LOGNAME": "root"}
_COMMIT_TIMEOUT_S = 3600


class RootedSandbox(SupervisedSandbox):
    """The agent's sandbox, with a second one, `root`, in the same container. Only `root` gets `variables`."""

    _container: Running

    def __init__(self, image: str, machine: Machine, variables: Mapping[str, str]) -> None:
        super().__init__("docker", self._launch_container, isolated=True)
        self.root = SupervisedSandbox("docker", self._launch_root, isolated=True)
        self._image = image
        self._machine = machine
        self._variables = {**variables, **_ROOT_VARIABLES}

    def start(self, files: Mapping[str, Path]) -> None:
        super().start(files)
        self.root.start({})

    def close(self) -> None:
        try:
            self.root.close()
        finally:
            super().close()

    def unpack(self, archive: IO[bytes]) -> None:
        """Extract a tar file into root's home."""
        with docker_errors("cannot copy files into the container"):
            self._container.api.put_archive(self._container.id, ROOT_HOME, archive)

    def save_as(self, tag: str) -> None:
        repository, _, version = tag.partition(":")
        with closing(connect()) as api, docker_errors("cannot save the image"):
            api.timeout = _COMMIT_TIMEOUT_S
            # So that the image also serves for a look around with `docker run`.
            plain = ['ENTRYPOINT ["/usr/bin/env"]', 'CMD ["bash"]']
            api.commit(self._container.id, repository, version, changes="\n".join(plain))

    @contextmanager
    def _launch_container(self) -> Iterator[Link]:
        with running(self._image, self._machine) as self._container:
            yield self._container.link

    @contextmanager
    def _launch_root(self) -> Iterator[Link]:
        api, container, _ = self._container
        with docker_errors("cannot start a process as root"):
            process = api.exec_create(
                container, ["python3", *PYTHON_ARGUMENTS], stdin=True, user="0:0", environment=self._variables
            )
            attachment = api.exec_start(process["Id"], socket=True)
        with link_over(attachment) as link:
            yield link
