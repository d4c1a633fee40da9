"""`doctor`: report keys, sandboxes and versions."""

from dataclasses import asdict

import click

from tui.cli import arguments, output


@click.command()
@arguments.as_json
def command(as_json: bool) -> None:
    """Report keys, sandboxes and versions, and clear leftovers.

    It says only whether a key is set, and downloads nothing. It clears only what dead runs left.

    \b
    Example:
      clinsec-tui doctor
    """
    from engine.doctor import examine  # imported here because the Docker SDK is slow to load

    report = examine()
    if as_json:
        output.say_json(asdict(report))
        return
    output.say("Keys")
    output.say_table([("", name, "set" if is_set else "not set") for name, is_set in report.keys.items()])
    output.say("\nSandboxes")
    output.say_table([("", s.name, "ok" if s.works else "unusable", s.detail) for s in report.sandboxes])
    if report.default_sandbox:
        output.say(f"  A real model gets {report.default_sandbox}.")
    else:
        output.say("  A real model needs docker or bubblewrap, unless you name --sandbox local.")
    output.say("\nVersions")
    output.say_table([("", *row) for row in report.versions.items()])
    output.say("\nLeftovers of dead runs")
    for line in [f"removed {leftover}" for leftover in report.cleared] or ["none"]:
        output.say(f"  {line}")
