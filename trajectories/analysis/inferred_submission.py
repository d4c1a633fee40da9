"""Infer what `submission.txt` held, in a log whose harness did not record it."""

import json
import re

from trajectories.core.edits import written_file
from trajectories.core.model import Exchange

_FILE = "submission.txt"
_TARGET = r"""["']?[\w~$./-]{0,200}?(?<![\w.-])submission\.txt(?![\w.])["']?"""
_HEREDOC = re.compile(
    rf"""^(?=.*(?:>|tee) *{_TARGET}).*\b(?:cat|tee)\b.*<<-? *(["']?)(\w+)\1.*\n((?:.*\n)*?)\2$""",
    re.MULTILINE,
)
_ECHO = re.compile(rf"""\b(?:echo|printf)(?: -n| '%s(?:\\n)?')? '([^']*+)' *> *{_TARGET}""")
_ONLY_READS_IT = re.compile(rf"cat {_TARGET}")
_MAX_CHARS = 20_000
_MAX_LINE = 1000


def inferred_submission(exchange: Exchange) -> str | None:
    """Return the file's content after this call, if the call or its output shows it."""
    call, result = exchange
    if result is not None and result.failed:
        return None
    if written := written_file(call):
        return written[1] if written[0].rpartition("/")[2] == _FILE else None
    command = call.command or ""
    if _FILE not in command or len(command) > _MAX_CHARS:
        return None
    if result is not None and _ONLY_READS_IT.fullmatch(command.strip()):
        return result.output
    if result is not None and (printed := _last_submission_in(result.output[-_MAX_CHARS:])):
        return printed
    heredoc = _HEREDOC.search(command) if max(map(len, command.split("\n"))) < _MAX_LINE else None
    # Without quotes around its delimiter, the shell fills in values that the log doesn't show.
    if heredoc and (heredoc[1] or "$" not in heredoc[3]):
        return heredoc[3]
    return echo[1] if (echo := _ECHO.search(command)) else None


def _last_submission_in(output: str) -> str | None:
    for opening in reversed(list(re.finditer(r'\{\s*"(?:sps|components|verdict)"', output))[-10:]):
        try:
            value, end = json.JSONDecoder().raw_decode(output, opening.start())
        except (ValueError, RecursionError):
            continue
        if "sps" in value:
            return output[opening.start() : end]
    return None
