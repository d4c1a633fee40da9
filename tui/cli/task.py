"""`task`: export the audit as a family in the METR Task Standard."""

import shlex
from pathlib import Path

import click

from tui.cli import arguments, output


@click.group()
def command() -> None:
    """Export the audit as a METR Task Standard family.

    \b
    Examples:
      clinsec-tui task export clinical_audit
      clinsec-tui run --model scripted:clean --task-family clinical_audit --task baseline
    """


@command.command()
@click.argument("folder", metavar="DIR", type=arguments.FILE)
@click.option(
    "--variant",
    "variants",
    metavar="V",
    multiple=True,
    help="A task to include; repeat it for more. By default baseline, calibrated and hardened.",
)
@click.option(
    "--instructions",
    type=click.Choice(["pseudocode", "prose"]),
    default="pseudocode",
    help="The method step by step (the default), or in prose.",
)
def export(folder: Path, variants: tuple[str, ...], instructions: str) -> None:
    """Write a self-contained family into the new folder DIR.

    The folder's name, in snake case, is the family's. Variants with private data are refused.

    \b
    Examples:
      clinsec-tui task export clinical_audit
      clinsec-tui task export tasks/hard_audit --variant hardened --instructions prose
    """
    from engine.controls import Controls
    from engine.tasks.family.export import DEFAULT_VARIANTS, export_family

    tasks = export_family(
        folder, variants or DEFAULT_VARIANTS, instructions, Controls(on_progress=output.note)
    )
    output.say(f"Wrote {folder}, with the tasks {', '.join(tasks)}.")
    where = f"--task-family {shlex.quote(str(folder))} --task {tasks[0]}"
    output.note(f"Try it: clinsec-tui run --model scripted:clean {where}")
