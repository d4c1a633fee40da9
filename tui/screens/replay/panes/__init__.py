"""The panes of the replay screen. To add one, subclass `ReplayPane` in a new module and list it below."""

from tui.screens.replay.panes import base, context, flags, sps, transcript, turns

# The order of the tabs and number keys, and from top to bottom within a column.
PANES: list[type[base.ReplayPane]] = [
    transcript.TranscriptPane,
    flags.FlagsPane,
    turns.TurnsPane,
    sps.SpsPane,
    context.ContextPane,
]
