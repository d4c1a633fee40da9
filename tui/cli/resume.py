"""`resume`: finish an interrupted run."""

from typing import Any

import click

from engine.fork import Origin, read_recorded_run, spec_to_continue
from engine.live.host import Job
from tui.cli import arguments, run_options
from tui.cli.launch import launch


@click.command()
@click.argument("file", type=arguments.ANY_PATH)
@click.option("--model", metavar="script:FILE", help="The script, if the run had one.")
@run_options.subject
@run_options.environment
def command(file: str, headless: bool, as_json: bool, **options: Any) -> None:
    """Finish an interrupted run, in its own file. The recorded commands run again first.

    \b
    Examples:
      clinsec-tui resume runs/audit_001.jsonl
    """
    origin = Origin(file)
    header = read_recorded_run(origin).header
    spec = spec_to_continue(header, run_options.spec_fields(options, required=False, recorded=header))
    launch(Job(spec, origin=origin), headless=headless, as_json=as_json)
