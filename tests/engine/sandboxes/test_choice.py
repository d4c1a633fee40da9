import sys

import docker
import pytest

from engine import EngineError, RunSpec
from engine.controls import Controls
from engine.errors import SpecError, StoppedError
from engine.sandboxes import choose_sandbox
from tests.engine.sandboxes.machine import BASE, open_sandbox, require


def choose(allow_local, **settings):
    said = []
    spec = RunSpec(model="any", variant="any", **settings)
    return choose_sandbox(spec, Controls(on_progress=said.append), allow_local=allow_local).name, said


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("allow_local", [False, True])
def test_docker_comes_first(allow_local, monkeypatch):
    open_sandbox("docker")
    monkeypatch.setenv("CLINSEC_BASE_IMAGE", BASE)
    assert choose(allow_local) == ("docker", ["Sandbox: docker"])


@pytest.mark.parametrize(("allow_local", "why"), [(False, "cannot pull"), (True, "not built yet")])
def test_without_an_image_it_is_bubblewrap(allow_local, why, api, monkeypatch):
    def refuse(*_, **__):
        raise docker.errors.APIError("no route")

    require("bubblewrap")
    monkeypatch.setattr(docker.APIClient, "pull", refuse)
    monkeypatch.delenv("CLINSEC_NO_DOWNLOADS")
    name, (*_, passed_over, taken) = choose(allow_local)
    assert (name, taken) == ("bubblewrap", "Sandbox: bubblewrap") and why in passed_over


def test_only_a_scripted_agent_gets_local_unasked(bare_machine):
    name, said = choose(True)
    assert name == "local" and len(said) == 3 and "no isolation" in said[-1]
    with pytest.raises(EngineError, match=r"start Docker.*bubblewrap: .*--sandbox local"):
        choose(False)
    assert choose(False, sandbox="local")[0] == "local"


@pytest.mark.parametrize("setting", [{"sandbox": "docker"}, {"image": "a"}, {"base_image": "a"}])
def test_what_is_named_is_never_swapped(bare_machine, setting):
    with pytest.raises(EngineError, match="cannot use docker: no engine answers"):
        choose(True, **setting)


@pytest.mark.parametrize(
    ("version", "advice"), [("0.6.1", "0.8 or later"), ("0.10.0", "allow unprivileged user namespaces")]
)
@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap exists only on Linux")
def test_a_bwrap_that_cannot_work_says_why(bare_machine, version, advice):
    refusal = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    (bare_machine / "bwrap").write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo b {version} && exit\n{refusal}'
    )
    (bare_machine / "bwrap").chmod(0o755)
    with pytest.raises(EngineError, match=advice):
        choose(False, sandbox="bubblewrap")


@pytest.mark.parametrize(
    "settings", [{"sandbox": "cloud"}, {"sandbox": "local", "image": "a"}, {"image": "a", "base_image": "b"}]
)
def test_settings_that_make_no_sense_are_wrong_usage(settings):
    with pytest.raises(SpecError):
        choose(True, **settings)


def test_a_stop_is_not_taken_for_a_broken_sandbox():
    controls = Controls()
    controls.stop.set()
    with pytest.raises(StoppedError):
        choose_sandbox(RunSpec(model="any", variant="any"), controls, allow_local=True)
