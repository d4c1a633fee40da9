"""What of a turn goes to the clipboard."""

from trajectories.util.text import as_terminal, visible
from tui.screens.replay.run_view import RunView

_MAX_COPIED_CHARS = 1_000_000  # terminals refuse more, or hang on it


def copy_commands(view: RunView) -> None:
    if view.showing_raw or not view.page or view.turn is None:
        _copy(view, [block.body.text for block in view.transcript.blocks if block.searched], "this text")
    elif view.turn.reply.calls:
        _copy(view, [exchange.command for exchange in view.turn.exchanges], "the commands")
    else:
        _copy(view, [view.turn.reply.text], "the reply")


def copy_output(view: RunView) -> None:
    results = [result for _, result in view.turn.exchanges if result] if view.turn else []
    _copy(view, [as_terminal(result.output[: _MAX_COPIED_CHARS + 1]) for result in results], "the output")


def _copy(view: RunView, texts: list[str], what: str) -> None:
    text = "\n".join(texts)
    if len(text) > _MAX_COPIED_CHARS:
        view.say("Too long for a terminal's clipboard; `clinsec-tui show --steps` prints it")
    elif text:
        # Control codes would act when pasted. Tabs must survive, for makefiles and heredocs.
        view.copy("\t".join(map(visible, text.split("\t"))), what)
    else:
        view.say("Nothing to copy here")
