"""Opening the sandboxes that this machine has. Run as a module, it builds the tests' Docker image."""

import os
import subprocess
import threading
from contextlib import closing
from functools import cache

import pytest

from engine import EngineError, RunSpec
from engine.controls import Controls
from engine.sandboxes import bubblewrap, choose_sandbox
from engine.sandboxes.docker import container, recipe
from engine.sandboxes.docker.client import connect
from engine.tools import BashTool
from trajectories.events import Call

BASE = "clinsec-test-base"
ISOLATING = ("docker", "bubblewrap")


def spec_for(name, **settings):
    base = {"base_image": BASE} if name == "docker" else {}
    return RunSpec(**{"model": "scripted:clean", "variant": "baseline", "sandbox": name, **base, **settings})


def options_for(name):
    return ["--sandbox", name, *(["--base-image", BASE] if name == "docker" else [])]


def require(name):
    if why := _lacking(name):
        required = name in os.environ.get("CLINSEC_REQUIRED_SANDBOXES", "").split()
        (pytest.fail if required else pytest.skip)(f"{name}: {why}")


@cache
def _lacking(name):
    """Asks about the machine alone, so that a broken sandbox fails its tests and doesn't skip them."""
    try:
        if name == "bubblewrap":
            trial = [bubblewrap.find_program()[0], "--unshare-all", "--unshare-user", "--disable-userns"]
            trial += ["--ro-bind", "/", "/", "--proc", "/proc", "true"]
            return subprocess.run(trial, capture_output=True, text=True).stderr.strip()
        if name == "docker":
            with closing(connect()) as api:
                if not api.images(BASE):
                    return f"there is no image {BASE}; .ci/sandboxes makes it"
    except EngineError as error:
        return str(error)
    if name == "docker" and _base_abi() != recipe.host_abi():
        return f"{BASE} has another Python than this one"
    return None


def _base_abi():
    return container.sandbox_of(BASE).check(recipe.ABI_COMMAND, threading.Event()).strip()


def open_sandbox(name):
    require(name)
    return choose_sandbox(spec_for(name), Controls(), allow_local=False)


def bash(sandbox, command, timeout_s=60, **controls):
    call = Call(id="c", tool="bash", command=command)
    return BashTool(timeout_s, 4000).run(call, sandbox, Controls(**controls))


def stop_after_lines(count):
    stop, seen = threading.Event(), bytearray()

    def on_output(_, chunk):
        seen.extend(chunk)
        if seen.count(b"\n") >= count:
            stop.set()

    return {"stop": stop, "on_output": on_output}


def sleeper():
    """A command that no other process has, so that it can be found from outside any namespace."""
    return f"sleep 300.{int.from_bytes(os.urandom(4)):010}"


def running(command):
    listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "command="], text=True, errors="replace")
    return [line.strip() for line in listing.splitlines()].count(command)


def containers_of(pid):
    with closing(connect()) as api:
        found = api.containers(all=True, filters={"label": container.OWNER_LABEL})
    return [each["Id"] for each in found if each["Labels"][container.OWNER_LABEL].endswith(f"-{pid}")]


if __name__ == "__main__":
    choose_sandbox(spec_for("docker"), Controls(on_progress=print), allow_local=False)
