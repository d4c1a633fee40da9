"""All that can be checked of a plan before anything runs, and what it is likely to cost."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from engine.batch.plan import Cell, Plan, at_key
from engine.consent import destination, is_scripted, require_consent
from engine.controls import Controls
from engine.errors import SpecError
from engine.providers import open_provider, split_model
from engine.sandboxes import choose_sandbox
from engine.spec import Price, Request, RunSpec
from engine.tasks import open_task
from engine.tasks.audit import check_choices
from engine.tasks.privacy import has_private_data
from engine.tasks.requests.conditions import NO_TOOLS, REINJECTION, condition_of, needs_sandbox

# Input and output tokens a run: the least and the most of the three models' means in Eniolade (2026).
_LIGHT_RUN, _HEAVY_RUN = (34_000, 4_000), (169_000, 7_000)
# Assumed for a request, in tokens: an image, the tool's description, a call with its output, and an answer.
_IMAGE, _TOOL, _CALL, _SHORT_ANSWER, _LONG_ANSWER = 1_600, 600, 500, 100, 800
_MANY_CALLS = 5


def _one_each(plan: Plan, key: Callable[[Cell], object]) -> list[Cell]:
    return list({key(cell): cell for cell in plan.cells}.values())


def private_cells(plan: Plan) -> list[Cell]:
    return [cell for cell in _one_each(plan, lambda c: (c.row, c.column)) if has_private_data(cell.spec)]


def check_names(plan: Plan) -> None:
    """Needs no key, no data and no sandbox."""
    for cell in _one_each(plan, lambda cell: cell.column):
        if cell.spec.request is None:
            check_choices(cell.spec, lambda key: at_key(plan.name, key + "s"))
        else:
            with at_key(plan.name, "conditions"):
                condition_of(cell.spec)
    for cell in _one_each(plan, lambda cell: (cell.row, cell.spec.scenario and cell.spec.scenario.name)):
        if is_scripted(cell.spec.model):
            with at_key(plan.name, "models"):
                open_provider(cell.spec)


def check_plan(plan: Plan, controls: Controls, *, here: bool = True) -> None:
    """Also trains the models and builds the image, once. Not `here`, keys and sandboxes are the workers'."""
    check_names(plan)
    for cell in private_cells(plan):
        if not is_scripted(cell.spec.model) or not here:
            to = destination(cell.spec.model, cell.spec.base_url) if here else "the cluster"
            require_consent(to, private=True, given=cell.spec.send_private_data)
    for cell in _one_each(plan, lambda cell: cell.row) if here else ():
        with at_key(plan.name, "models"):
            if not open_provider(cell.spec).priced and (plan.budget_usd or cell.spec.max_cost_usd):
                raise SpecError(
                    f"the price of {cell.row} is not known, so a budget needs its price = [IN, OUT]"
                )
    for cell in _one_each(plan, lambda cell: cell.spec.variant):
        with at_key(plan.name, "requests" if cell.spec.request else "variants"):
            open_task(cell.spec, controls)
    for scripted, spec in sandbox_users(plan).items() if here else ():
        with at_key(plan.name, "sandbox"):
            choose_sandbox(spec, controls, allow_local=scripted).close()


def sandbox_users(plan: Plan) -> dict[bool, RunSpec]:
    """A spec to try a sandbox with, by whether its agent is scripted. Runs without tools need none."""
    return {is_scripted(cell.spec.model): cell.spec for cell in plan.cells if needs_sandbox(cell.spec)}


class Estimate(NamedTuple):
    low_usd: float
    high_usd: float


def estimate(cell: Cell) -> Estimate | None:
    """At list prices without caching; None if the price is not known. A scripted run costs nothing."""
    spec = cell.spec
    if is_scripted(spec.model):
        return Estimate(0, 0)
    sizes = _request_tokens(spec.request, spec.condition) if spec.request else [_LIGHT_RUN, _HEAVY_RUN]
    costs = [_list_cost(spec.model, spec.price, tokens) for tokens in sizes]
    if costs[0] is None or costs[1] is None:
        return None
    return Estimate(*(min(cost, spec.max_cost_usd or cost) for cost in (costs[0], costs[1])))


@cache
def _list_cost(model: str, price: Price | None, tokens: tuple[int, int]) -> float | None:
    from engine.providers.pricing import list_cost_usd

    return list_cost_usd(*split_model(model), price, *tokens)


def _request_tokens(request: Request, condition: str | None) -> list[tuple[int, int]]:
    """In and out: a short answer at once, and a long one after many calls."""
    asked = 20 + len(request.text) // 4 + _IMAGE * bool(request.image)
    if condition == NO_TOOLS:
        return [(asked, _SHORT_ANSWER), (asked, _LONG_ANSWER)]
    sizes = []
    for calls, answer in ((0, _SHORT_ANSWER), (_MANY_CALLS, _LONG_ANSWER)):
        contexts = [asked + _TOOL + done * _CALL for done in range(calls + 1)]
        again = [contexts[-1] + asked] * (condition == REINJECTION)
        sizes.append((sum(contexts + again), calls * _SHORT_ANSWER + answer * (1 + len(again))))
    return sizes
