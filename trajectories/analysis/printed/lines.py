"""Tell a program's results from the source code, tracebacks and warnings around them."""

import re

MAX_LINE = 4_000
# Source that holds a typed-in value goes on to use it within about this many lines.
CODE_REACH = 12

_ERROR = re.compile(r'Traceback \(most|\s*File "|[\w.]*(?:Error|Exception)\b|\S+:\d+: \w*Warning|E {3}')
_LINE_NUMBER = re.compile(r" {0,6}\d+\t(?=\s*[\w\"']+\s*[=:(]|\s*[a-z]+ )|(?:[\w./-]+\.\w+:)?\d+:(?!\d)")
_FILE_START = re.compile(r"#!|import \w|from [\w.]+ import ")
_CODE = re.compile(
    r"""\s*(?: (?:def|class)\ \w+[(:] | (?:return|assert|raise|echo|printf)\b | \#\ (?![A-Z ]+$)
        | (?:if|elif|for|while|with)\ .*[^:]:\s*(?:\#.*)?$ | (?:else|try): | [a-z_][\w.]*\((?![\d.\s]*\)|\[)
        | [\w.]+\s*[-+*/]=\s
        | [a-z_][\w, ]{0,80}=\s*(?!np\.float|max\(0,\ ?1\ ?-\ ?[\d.*\s]+\))[A-Za-z_][\w.]*[(\[]
        ) | [$>+]+\ ?[a-z] | -[a-z_]+\ =""",
    re.VERBOSE,
)
_COULD_BE_CODE = re.compile(r"""\s*(?:[\w.\[\]"']+(?:: float)?\s*=|\{?["']\w+["']\s*:)""")


def result_lines(text: str) -> list[str]:
    """Return the lines of `text`, with those that are not results left blank."""
    lines = _without_errors([_last_state(line) for line in text.split("\n")])
    results = []
    code_ahead = 0
    for line in reversed(lines):
        numbered = _LINE_NUMBER.match(line)
        bare = line[numbered.end() :] if numbered else line
        if _FILE_START.match(bare):
            is_code, code_ahead = True, 0
        elif _CODE.match(bare):
            is_code, code_ahead = True, 0 if bare.startswith(("#", "$", "+ ")) else CODE_REACH
        else:
            is_code = bool(_COULD_BE_CODE.match(bare) and (code_ahead or numbered or "  # " in bare))
            code_ahead = CODE_REACH if is_code and code_ahead else max(0, code_ahead - 1)
        results.append("" if is_code else line)
    return results[::-1]


def _last_state(line: str) -> str:
    line = line.rstrip().rpartition("\r")[2]
    return line if len(line) <= MAX_LINE else ""


def _without_errors(lines: list[str]) -> list[str]:
    kept = []
    quoted_lines = 0
    for line in lines:
        if _ERROR.match(line):
            # A frame quotes its source and marks it with carets; a warning quotes one line.
            quoted_lines = 8 if 'File "' in line else 1 if "Warning" in line else 0
            kept.append("")
        elif quoted_lines and line.startswith(" "):
            quoted_lines -= 1
            kept.append("")
        else:
            quoted_lines = 0
            kept.append(line)
    return kept
