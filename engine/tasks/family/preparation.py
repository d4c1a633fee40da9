"""Prepare a family for a run: install it in an image, and ask it about the task."""

import hashlib
import json
import os
from contextlib import closing
from dataclasses import dataclass, replace

import msgspec

from engine.controls import Controls
from engine.errors import EngineError, SpecError, StoppedError
from engine.sandboxes.docker import images, prepare_image
from engine.sandboxes.docker.client import connect, docker_errors
from engine.spec import DEFAULT_COMMAND_TIMEOUT_S, RunSpec
from engine.tasks.family.driver import GUEST_SOURCE, Driver, Plan
from engine.tasks.family.folder import Folder
from engine.tasks.family.needs import Grants, Setup, read_resources

REPOSITORY = "clinsec-tui-family"
STEP_TIMEOUT_S = DEFAULT_COMMAND_TIMEOUT_S
INSTALL_TIMEOUT_S = 3600.0
_TASKS_LISTED = 40


@dataclass(frozen=True)
class PreparedFamily:
    plan: Plan
    instructions: str
    from_folder: bool  # if False, the code is the copy in the user's image


def prepare(spec: RunSpec, folder: Folder, task: str, grants: Grants, controls: Controls) -> PreparedFamily:
    """Install the family, and check that this machine can run the task."""
    resources, variables = read_resources(folder, task), grants.variables()
    try:
        api = connect()
    except EngineError as error:
        raise EngineError(f"a task family runs only in Docker: {error}") from None
    with closing(api), docker_errors("the engine failed"):
        resources.check_against(api.info())
    image = prepare_image(spec, True, controls)
    timeout_s = max(STEP_TIMEOUT_S, spec.command_timeout_s)
    plan = Plan(folder, task, image, resources.machine(internet=False), variables, timeout_s)
    if not spec.image:
        plan = replace(plan, image=_installed_image(plan, grants, controls))

    with closing(Driver(plan, controls.stop)) as driver:
        driver.start({})
        if not (has_family := driver.image_has_family()):
            driver.copy_family()
        elif spec.image:
            controls.on_progress(f"Using the copy of {folder.name} that is in the image")
        setup = _setup(driver.ask("describe", task), plan)
    setup.check_against(grants, resources)
    plan = replace(plan, machine=resources.machine(internet=setup.internet))
    return PreparedFamily(plan, setup.instructions, from_folder=not (spec.image and has_family))


def _installed_image(plan: Plan, grants: Grants, controls: Controls) -> str:
    """Return the tag of an image in which the family is installed, building it if necessary."""
    internet = grants.allow_internet and not os.environ.get(images.NO_DOWNLOADS_VARIABLE)
    ingredients = [plan.image, plan.folder.digest, GUEST_SOURCE, internet, sorted(plan.variables)]
    tag = f"{REPOSITORY}:{hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:16]}"
    if _exists(tag):
        return tag
    machine = replace(plan.machine, internet=internet)
    building = replace(plan, machine=machine, timeout_s=max(INSTALL_TIMEOUT_S, plan.timeout_s))
    with images.build_lock("family", controls), closing(Driver(building, controls.stop)) as driver:
        if _exists(tag):
            return tag
        controls.on_progress(f"Installing {plan.folder.name} in an image, which happens once")
        driver.start({})
        driver.copy_family()
        try:
            # These are two processes, because a running Python overlooks some of what pip adds.
            driver.ask("requirements")
            driver.ask("install")
        except EngineError as error:
            if grants.allow_internet or isinstance(error, StoppedError):
                raise
            raise EngineError(f"{error}. If it needs to download, add --allow-internet") from None
        driver.save_as(tag)
    return tag


def _exists(tag: str) -> bool:
    with closing(connect()) as api, docker_errors("the engine failed"):
        return images.id_of(api, tag) is not None


def _setup(answer: dict[str, object], plan: Plan) -> Setup:
    name = plan.folder.name
    if isinstance(tasks := answer.get("tasks"), list):
        listed = ", ".join(tasks[:_TASKS_LISTED]) + (", and more" if len(tasks) > _TASKS_LISTED else "")
        raise SpecError(f"the family {name} has no task {plan.task!r}; it has: {listed or 'none'}")
    try:
        return msgspec.convert(answer, Setup)
    except msgspec.ValidationError as error:
        raise EngineError(f"the family {name} describes its task wrongly: {error}") from None
