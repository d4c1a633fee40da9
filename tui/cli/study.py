"""The `study` commands, which follow published studies' methods. Each has a module of its own."""

import click

from tui.cli.groups import LazyGroup

_STUDIES = {"Studies": ("warnings", "gap", "refusal", "irt")}


@click.group(cls=LazyGroup, sections=_STUDIES, prefix="study_", no_args_is_help=False)
def command() -> None:
    """Run a published study's analysis on your own runs.

    \b
    Examples:
      clinsec-tui study warnings runs/warnings
      clinsec-tui study gap runs/warnings logs/
      clinsec-tui study refusal runs/refusal
      clinsec-tui study irt --example
    """
