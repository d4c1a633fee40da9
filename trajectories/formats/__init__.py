"""Log formats, recognised by content."""

import warnings
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Protocol

from trajectories.errors import LogError, UnknownFormatError
from trajectories.events import FORMAT_NAME
from trajectories.formats.logfile import LogFile
from trajectories.run import Run

# In the order of trying. A module is imported only if those before it did not fit.
_BUILT_IN = (
    ("native", "NativeFormat"),
    ("inspect_ai", "InspectFormat"),
    ("claude_code", "ClaudeCodeFormat"),
    ("codex", "CodexFormat"),
    ("mini_swe_agent", "MiniSweAgentFormat"),
    ("atif", "AtifFormat"),
    ("swe_agent", "SweAgentFormat"),
    ("openhands", "OpenHandsFormat"),
    ("pilot", "PilotFormat"),
)
# After third parties' too, because many formats contain a plain list of messages.
_LAST_RESORTS = (("anthropic_messages", "AnthropicMessagesFormat"), ("openai_chat", "OpenAiChatFormat"))


class Format(Protocol):
    name: str

    def recognises(self, log: LogFile) -> bool: ...

    def read(self, log: LogFile) -> Iterator[Run]: ...


def _formats() -> Iterator[Format]:
    yield from map(_built_in, _BUILT_IN)
    yield from _third_parties()
    yield from map(_built_in, _LAST_RESORTS)


@cache
def _built_in(place: tuple[str, str]) -> Format:
    made: Format = getattr(import_module(f"{__name__}.{place[0]}"), place[1])()
    return made


@cache
def _third_parties() -> list[Format]:
    from importlib.metadata import entry_points

    formats = []
    for entry in entry_points(group="clinsec_tui.formats"):
        try:
            formats.append(entry.load()())
        except Exception as error:  # one broken package must not cost the other formats
            warnings.warn(f"the format {entry.name} cannot be loaded: {error!r}", stacklevel=1)
    return formats


def open_log(path: Path) -> LogFile:
    try:
        return LogFile(path)
    except OSError as error:
        raise LogError(error.strerror or str(error)) from None


def read_log(log: LogFile) -> Iterator[Run]:
    """The runs in one file. Raises LogError, whose message leaves naming the file to the caller."""
    for candidate in _formats():
        try:
            if candidate.recognises(log):
                yield from candidate.read(log)
                return
        except LogError:
            raise
        except OSError as error:
            raise LogError(error.strerror or str(error)) from None
        except Exception as error:
            # Another package's fault costs this file, not the folder.
            if type(candidate).__module__.startswith(__name__):
                raise
            raise LogError(f"the {candidate.name} reader failed on it: {error!r}") from error
    raise _why_unknown(log)


def read_file(path: Path) -> Iterator[Run]:
    yield from read_log(open_log(path))


def _why_unknown(log: LogFile) -> LogError:
    if not log.head.strip():
        return UnknownFormatError("the gzip data is damaged" if log.problems else "the file is empty")
    if b"\0" in log.head[:1024] or log.head[:1024].decode(errors="replace").count("\ufffd") > 32:
        return UnknownFormatError("a binary file, not an agent log")
    if f'"{FORMAT_NAME}"'.encode() in log.head[:1024]:
        remedy = "`jq -c '.[]'` unpacks a list" if log.head[:1] == b"[" else "`jq -c` undoes pretty-printing"
        return LogError(f"a native run needs one whole event on each line; {remedy}")
    if log.problems:
        line = log.problems[0].line
        place = f"not valid JSON at line {line}" if line else "the gzip data is damaged"
        return UnknownFormatError(f"{place}, and what can be read is not an agent log")
    known = ", ".join(candidate.name for candidate in _formats())
    return UnknownFormatError(f"not an agent log in a known format ({known})")
