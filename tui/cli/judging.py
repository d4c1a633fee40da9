"""`tag --judge`: estimate the cost, ask for confirmation, run the judge, and report what was spent."""

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from trajectories import Problem, Run
from trajectories.tagging.labels.store import LabelStore
from trajectories.tagging.taxonomy import ANSWER_LABELS, check_tag, load_taxonomy
from trajectories.util import formatting
from trajectories.util.errors import LabelError
from trajectories.util.formatting import mark_inexact, money, plural
from trajectories.util.text import one_line
from tui.cli import consent, masking, output
from tui.cli.run_options import F, combine_options, given_options, parse_price

if TYPE_CHECKING:
    from trajectories.tagging.judging.session import Estimate, Session

_MODEL_HELP = "claude-…, gpt-…, PROVIDER:NAME or script:FILE."
_TAG_HELP = "A tag for the judge to look for; repeatable. By default, all that apply."


def options(purpose: str) -> Callable[[F], F]:
    return combine_options(
        click.option("--judge", metavar="MODEL", help=f"{purpose}: {_MODEL_HELP}"),
        click.option("--judge-tag", metavar="T", multiple=True, help=_TAG_HELP),
        click.option("--base-url", metavar="URL", help="The judge's server, if not the vendor's own."),
        click.option("--price", metavar="IN,OUT", callback=parse_price, help="Dollars per million tokens."),
        click.option("--context-window", type=int, metavar="N", help="The judge's window, if not known."),
        click.option("--max-output-tokens", type=int, metavar="N", help="The most tokens in one answer."),
        click.option("--max-cost", type=float, metavar="USD", help="The most to spend on the judge."),
        click.option("--dry-run", is_flag=True, help="Only estimate what the judge would cost."),
        consent.option,
        masking.option,
        click.option("--yes", is_flag=True, help="Don't ask before spending."),
    )


def judge_runs(
    runs: Callable[[], Iterator[Run]],
    store: LabelStore,
    *,
    usual_tags: tuple[str, ...] = (),
    judge: str | None = None,
    **given: Any,
) -> list[Problem]:
    """Judge the runs if a judge was named, and return the problems.

    `runs` is called twice: to estimate, and to judge.
    """
    given = {
        name: value for name, value in given_options(given).items() if value is not False and value != ()
    }
    if judge is None:
        if given:
            raise click.UsageError(f"--{next(iter(given)).replace('_', '-')} needs --judge MODEL")
        return []
    from engine.consent import destination, is_scripted, require_consent
    from engine.judge import ModelJudge
    from engine.spec import RunSpec
    from trajectories.tagging.judging.session import Session

    named = given.pop("judge_tag", usual_tags)
    tags = _tag_descriptions(named)
    dry_run, yes, max_cost = given.pop("dry_run", False), given.pop("yes", False), given.pop("max_cost", None)
    consented = given.pop("send_private_data", False) or is_scripted(judge)
    masker = masking.make_masker(given.pop("keep_secrets", False))
    private: list[str] = []
    model = ModelJudge(RunSpec(model=judge, variant="", max_cost_usd=max_cost, **given), _note)
    session = Session(model, tags, max_cost, _note, () if named else ANSWER_LABELS, masker=masker)
    estimate = session.estimate(_collect_private_ids(runs(), private))
    _note(f"{model.model}: {_describe_estimate(estimate)}")
    masking.report(masker, _note)
    if dry_run or (estimate.requests and not yes and not _confirm()):
        _note("nothing was sent")
        return []
    to, problems = destination(judge, given.get("base_url")), []
    consented = consented or bool(private and consent.ask(to))
    require_consent(to, private=bool(private), given=consented)
    try:
        for run in runs():
            require_consent(to, private=run.header.private, given=consented)  # the file may have changed
            problems += session.judge(run, store)
        return problems
    finally:
        _report(session, estimate)


def _collect_private_ids(runs: Iterator[Run], ids: list[str]) -> Iterator[Run]:
    for run in runs:
        ids += [run.id] * run.header.private
        yield run


def _note(text: str) -> None:
    output.note(one_line(f"judge: {text}", 2000))


def _tag_descriptions(names: tuple[str, ...]) -> dict[str, str]:
    taxonomy = {name: tag.description for name, tag in load_taxonomy().items()}
    for name in names:
        try:
            check_tag(name)
        except LabelError as error:
            raise click.BadParameter(str(error), param_hint="--judge-tag") from None
        if not taxonomy[name]:
            raise click.BadParameter(f"{name} has no description to judge by", param_hint="--judge-tag")
    return {name: text for name, text in taxonomy.items() if text and (not names or name in names)}


def _describe_estimate(estimate: "Estimate") -> str:
    work = f"{plural(estimate.runs, 'run')}, {plural(estimate.requests, 'request')} to send"
    work += f", {estimate.cached:,} cached; "
    if not estimate.requests:
        return work + "estimated cost $0.00"
    work += f"≈{formatting.tokens(estimate.input_tokens)} input tokens, estimated cost "
    if estimate.cost_usd is None:
        return work + "unknown (--price gives one)"
    return work + f"≈{money(estimate.cost_usd)} (up to {money(estimate.max_usd)})"


def _confirm() -> bool:
    # Not click.confirm, which writes to stdout, where the results may be piped.
    if not consent.can_ask():
        return True
    print("Send these runs to the judge? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _report(session: "Session", estimate: "Estimate") -> None:
    tally = session.tally
    spent = mark_inexact(money(tally.spent_usd), tally.estimated)
    _note(
        f"judged {tally.runs:,} of {plural(estimate.runs, 'run')}; spent "
        f"{'an unknown sum' if tally.spent_usd is None else spent} on {plural(tally.requests, 'request')}; "
        f"{plural(tally.findings, 'model-labelled finding')} kept, {tally.dropped.total():,} dropped"
    )
    for reason, count in tally.dropped.most_common():
        _note(f"dropped {count:,}: {reason}")
