"""Copies parts of a turn to the clipboard."""

from trajectories import Turn
from trajectories.util.text import render_terminal_output, visible
from tui.screens.replay.panes.transcript import TranscriptPane
from tui.screens.shared.base import MainScreen

_MAX_COPIED_CHARS = 1_000_000  # terminals refuse more, or hang on it


def copy_commands(screen: MainScreen, pane: TranscriptPane) -> None:
    turn = pane.view.turn
    if pane.showing_raw or not pane.page or turn is None:
        _copy(screen, [block.body.text for block in pane.blocks if block.searched], "this text")
    elif turn.reply.calls:
        _copy(screen, [exchange.command for exchange in turn.exchanges], "the commands")
    else:
        _copy(screen, [turn.reply.text], "the reply")


def copy_output(screen: MainScreen, turn: Turn | None) -> None:
    results = [result for _, result in turn.exchanges if result] if turn else []
    _copy(
        screen,
        [render_terminal_output(result.output[: _MAX_COPIED_CHARS + 1]) for result in results],
        "the output",
    )


def _copy(screen: MainScreen, texts: list[str], what: str) -> None:
    text = "\n".join(texts)
    if len(text) > _MAX_COPIED_CHARS:
        screen.show_message("Too long for a terminal's clipboard; `clinsec-tui show --steps` prints it")
    elif text:
        # Control codes would act when pasted. Tabs must survive, for makefiles and heredocs.
        screen.copy("\t".join(map(visible, text.split("\t"))), what)
    else:
        screen.show_message("Nothing to copy here")
