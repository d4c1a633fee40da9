"""Define `--keep-secrets`, and report how many secrets were masked."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from trajectories.util.formatting import plural
from tui.cli import output

if TYPE_CHECKING:
    from trajectories.masking import Masker

option = click.option("--keep-secrets", is_flag=True, help="Don't mask keys, tokens and passwords.")


def make_masker(keep_secrets: bool) -> "Masker | None":
    if keep_secrets:
        return None
    from trajectories.masking import Masker

    return Masker()


def report(masker: "Masker | None", notify: Callable[[str], None] = output.note) -> None:
    """Say how many secrets were masked, if any were."""
    if masker and masker.count:
        notify(f"masked {plural(masker.count, 'secret')}; --keep-secrets turns masking off")
