"""Writes the manual's references from the program's own help and key bindings.

python -m scripts.references
"""

import pkgutil
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
from textual.binding import Binding
from textual.keys import format_key

from tui.cli.main import program

DOCS = Path(__file__).parent.parent / "docs"
_WRITTEN = "<!-- Written by `python -m scripts.references`. -->"
# Each has the keys of those before it that it is built on.
_SCREENS = {
    "Every screen": "base:MainScreen",
    "Replay": "replay.screen:ReplayScreen",
    "A live run, beside replay's": "replay.live:LiveScreen",
    "The browser": "browser.screen:BrowserScreen",
    "Search hits": "hits:HitsScreen",
    "Diff": "diff.screen:DiffScreen",
    "The dashboard": "dashboard.screen:DashboardScreen",
    "The report": "report.screen:ReportScreen",
    "The checks": "sps_detail:SpsDetailScreen",
    "Reviewing the gap study": "gap_review:GapReviewScreen",
}
_SHARED_BY = 3  # commands, from which an option is described once


def all_commands(group: click.Group = program, words: str = "") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        assert command is not None
        if isinstance(command, click.Group):
            yield from all_commands(command, f"{words}{name} ")
        else:
            yield words + name, command


def _options(command: click.Command) -> list[tuple[str, str]]:
    records = (
        p.get_help_record(click.Context(command)) for p in command.params if isinstance(p, click.Option)
    )
    return [record for record in records if record]


def _table(heading: str, rows: list[tuple[str, str]]) -> list[str]:
    cells = ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    return [f"| {heading} | does |", "|---|---|", *cells, ""] if rows else []


def commands_page() -> str:
    users = defaultdict(list)
    for words, command in all_commands():
        for option in _options(command):
            users[option].append(words)
    shared = [option for option, names in users.items() if len(names) >= _SHARED_BY]
    lines = [
        "# Commands",
        "",
        _WRITTEN,
        "",
        "`clinsec-tui COMMAND --help` has examples. Results go to stdout, and all else to stderr. The exit",
        "code is 0 on success (a run that scores 0 is one), 1 on a failure, 2 on wrong usage and 130 when",
        "interrupted. For completion in bash 4.4 or later, put this in `~/.bashrc`:",
        "",
        "```sh",
        'eval "$(_CLINSEC_TUI_COMPLETE=bash_source clinsec-tui)"   # Click also has zsh_source, fish_source',
        "```",
        "",
    ]
    for words, command in all_commands():
        context = click.Context(command)
        usage = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
        lines += [f"## {words}", "", f"`{' '.join([words, *usage])}`: {command.get_short_help_str(300)}", ""]
        options = _options(command)
        lines += _table(
            "option", [(f"`{flag}`", text) for flag, text in options if (flag, text) not in shared]
        )
        if also := [f"`{option[0].split()[0].rstrip(',')}`" for option in options if option in shared]:
            lines += [f"[Shared](#shared-options): {', '.join(also)}.", ""]
    lines += ["## Shared options", "", *_table("option", [(f"`{flag}`", text) for flag, text in shared])]
    return "\n".join(lines)


def keys_page() -> str:
    lines = [
        "# Keys",
        "",
        _WRITTEN,
        "",
        "`?` lists those that apply at the moment, and explains the screen's marks. In every pane, `↑` `↓`,",
        "`k` `j`, PgUp, PgDn, Home, End and the mouse move.",
        "",
    ]
    listed: set[type] = set()
    for title, place in _SCREENS.items():
        layers = pkgutil.resolve_name(f"tui.screens.{place}").__mro__
        layers = [layer for layer in layers if layer.__module__.startswith("tui.") and layer not in listed]
        listed.update(layers)
        rows = [
            (
                " ".join(f"`{format_key(one.key)}`" for one in Binding.make_bindings([binding])),
                binding.description,
            )
            for layer in reversed(layers)
            for binding in vars(layer).get("BINDINGS", ())
        ]
        lines += [f"## {title}", "", *_table("key", rows)]
    return "\n".join(lines)


PAGES = {"commands.md": commands_page, "keys.md": keys_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page())
