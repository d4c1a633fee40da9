"""`study`: analyses that follow a published study's method. Each is a module of its own."""

from importlib import import_module

import click

STUDIES = ("warnings", "gap", "refusal", "irt")


class _Studies(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(STUDIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"tui.cli.study_{cmd_name}").command if cmd_name in STUDIES else None


@click.group(cls=_Studies, no_args_is_help=False)
def command() -> None:
    """Run a published study's analysis on your own runs.

    \b
    Examples:
      clinsec-tui study warnings runs/warnings
      clinsec-tui study gap runs/warnings logs/
      clinsec-tui study refusal runs/refusal
      clinsec-tui study irt --example
    """
