"""Split a shell command into its simple commands. This is approximate, and runs and expands nothing."""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""\#[^\n]*|\d?>&[\d-]|&>>?|\d?>>?|<<<|<<-?|&&|\|\||[;|&\n<()]"""
    r"""|(?:[^\s;|&<>()'"\\]++|'[^']*+'?|"(?:[^"\\]++|\\.)*+"?|\\.)++""",
    re.DOTALL,
)
_SEPARATORS = frozenset(["&&", "||", ";", "|", "&", "\n", "(", ")"])
_WRAPPERS = frozenset(
    ["sudo", "env", "time", "timeout", "nohup", "xargs", "do", "then", "else", "if", "!", "{", "}"]
)
_SETTING = re.compile(r"\w+=|\d+[smh]?$|-")
_PYTHON = re.compile(r"python[\d.]*")


@dataclass(slots=True)
class Part:
    """Holds one program with its arguments."""

    program: str = ""
    words: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)  # variables and options ahead of the program
    targets: list[str] = field(default_factory=list)  # files that its output is redirected to
    appends: bool = False
    body: str = ""  # of a here-document
    piped: bool = False  # reads the output of the part before
    background: bool = False

    def add(self, word: str) -> None:
        if self.program:
            self.words.append(word)
        elif _SETTING.match(word):
            self.settings.append(word)
        elif word not in _WRAPPERS:
            name = word.rpartition("/")[2] or word
            self.program = "python" if _PYTHON.fullmatch(name) else name


def parts_of(command: str) -> list[Part]:
    """Split a command line into its simple commands, in order."""
    parts, operator, position = [Part()], "", 0
    documents: list[tuple[Part, str]] = []
    while match := _TOKEN.search(command, position):
        token, position, part = match[0], match.end(), parts[-1]
        if token in _SEPARATORS:
            part.background = token == "&"
            parts.append(Part(piped=token == "|"))
            operator = ""
            if token == "\n":
                for owner, mark in documents:
                    owner.body, position = _document(command, position, mark)
                documents.clear()
        elif token[0] == "#" or token == "\\\n" or ">&" in token[:3]:
            continue
        elif len(token) < 4 and token.lstrip("&0123456789")[:1] in ("<", ">"):
            operator = token
        else:
            word = _bare(token)
            if operator in ("<<", "<<-"):
                documents.append((part, word))
            elif ">" not in operator:
                part.add(word)
            elif not word.startswith("/dev/"):
                part.targets.append(word)
                part.appends |= operator.endswith(">>")
            operator = ""
    return [part for part in parts if part.program or part.targets or part.settings]


def _bare(word: str) -> str:
    quoted = len(word) > 1 and word[0] == word[-1] and word[0] in "'\""
    return (word[1:-1] if quoted else word).removeprefix("./")


def _document(command: str, start: int, mark: str) -> tuple[str, int]:
    """Return a here-document's text, and where the command goes on."""
    found = start - 1
    while (found := command.find(mark, found + 1)) >= 0 and mark:
        end = found + len(mark)
        if command[found - 1] in "\n\t" and command[end : end + 1] in ("\n", ""):
            return command[start:found], end
    return command[start:], len(command)
