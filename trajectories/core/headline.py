"""Describes a turn in a few words, for lists."""

import re

from trajectories.core.edits import subject_of
from trajectories.core.model import describe_call
from trajectories.events import Call, Reply
from trajectories.util.text import one_line

_CHANGE_OF_FOLDER = re.compile(r"^(?:cd \S+ *(?:&&|;) *)+")
_HEREDOC = re.compile(r"""\s*(?:- )?<<-?\s*(["']?)(\w+)\1""")


def _first_line(text: str) -> str:
    lines = [line.strip() for line in text[:1000].split("\n") if line.strip()]
    return next((line for line in lines if not line.startswith("#")), lines[0] if lines else "")


def _command_summary(command: str) -> str:
    line = _CHANGE_OF_FOLDER.sub("", _first_line(command))
    if heredoc := _HEREDOC.search(line):
        # A script that is written and then run is best known by how it is run.
        after = _first_line(command.partition(f"\n{heredoc[2]}\n")[2])
        return after if after and line.startswith(("cat", "tee")) else _HEREDOC.sub("", line).strip()
    return line


def _call_summary(call: Call) -> str:
    subject = subject_of(call) if call.command is None else None
    return f"{call.tool} {_first_line(subject)}" if subject else _command_summary(describe_call(call))


def headline(reply: Reply) -> str:
    """Describe a reply's calls in one line. The line is empty for a reply without calls."""
    return one_line(" ; ".join(_call_summary(call) for call in reply.calls[:4]), 200)
