"""Find secrets by their shape or by the name before them.

The patterns are run by RE2, whose time is linear in the text. Some of the library's are quadratic in `re`.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2
from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins.base import RegexBasedDetector

from trajectories.masking.values import is_placeholder, is_plain, looks_random

Span = tuple[int, int]


class Rule(NamedTuple):
    pattern: str  # the secret is its last group, or without one all of it
    accepts: Callable[[str], bool] = bool
    to_end_of_word: bool = False  # the secret continues to the end of the word


# The start of a word, also after an escape in JSON or a URL, and in ${KEY:-default}.
_START = r"(?:^|[^\w-]|\\[nrt]|%[0-9A-F]{2}|:-)"
_QUOTE = r"""(?:\\*["'`])"""
_IS = rf"{_QUOTE}?\]?[ \t]*(?:: ?str ?=|:=|=>|[:=])[ \t]*"
_QUOTED = rf"""[bru]?{_QUOTE}([^\x00- "'`\\]{{8,}})"""
_BARE = r"""([^\x00- "'`\\,;&<>(){}\[\]]{8,}[(\[]?)"""
_PASSWORD = r"(?i:passw(?:or)?d|passphrase|[_-]pass|_pwd)"
_KEY = (
    r"(?:(?i:(?:api|access|account|app|auth|client|encryption|licen[sc]e|master|private|secret|signing"
    r"|subscription)[_ -]?key(?:_base|-data)?|secret|token|credentials?)|_KEY|[?&](?:key|sig)|_auth)"
)
_KEY_HEADING = r"PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_ELLIPSIS = r"\x85"  # as `_to_latin1` writes it

# These detectors of the library are not used. In order, they match something that is no secret, only a key's
# heading, a password only up to its first symbol, and the rest of the line as well.
_REPLACED = {"IPPublicDetector", "PrivateKeyDetector", "BasicAuthDetector", "NpmDetector"}
# These also fit long names, words in capitals, DNA, and the middle of a hash or of base64.
_LOOSE: dict[str, Callable[[str], bool]] = {
    "ArtifactoryDetector": lambda key: len(key) >= 24 and looks_random(key),
    "AWSKeyDetector": lambda key: len(key) in (20, 40) and not set(key) <= set("ACGTN"),
    "DiscordBotTokenDetector": looks_random,
    "IbmCloudIamDetector": looks_random,
    "JwtTokenDetector": lambda key: len(key) >= 30,
    "TelegramBotTokenDetector": looks_random,
    "TwilioKeyDetector": lambda key: len(key) == 34 and looks_random(key),
}
_NEED_A_START = {"JwtTokenDetector", "TwilioKeyDetector"}
# RE2 has no lookaround and no bound over 1,000. The library uses both only to say where a word ends.
_BEYOND_RE2 = re.compile(r"\(\?(?:<=|!)[^()]*\)|(?<=,)[0-9]{4,}(?=\})")

# Keys that the library lacks. No word starts as the first kind does.
_SURE_PREFIXES = (
    r"sk-ant-[a-z]{3,5}[0-9]{2}-|sk-(?:proj|svcacct|admin|or-v1|lf)-|github_pat_|GOCSPX-|ya29\.|lsv2_(?:pt|sk)_"
    r"|xapp-1-|xox[cde][-.]|[rs]k_test_|whsec_|dckr_pat_|do[opr]_v1_|shp(?:at|ca|pa|ss)_|wandb_v1_"
    r"|AGE-SECRET-KEY-1"
)
_SHORT_PREFIXES = r"c?sk[-_]|hf_|gsk_|xai-|pplx-|r8_|nvapi-|tvly-|fw_|pcsk_|npm_|hvs\.|sbp_|dapi|tgp_v1_"
_LIBRARY_PREFIXES = r"gh[opsur]_|glpat-|xox[abpors]-|[rs]k_live_|A[KS]IA|AIza|pypi-AgE|SG\.|eyJ"

_NOT_IN_A_PASSWORD = re.compile(r"^[/~.$]|://|[(\[]$|^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+\.?$")
_NOT_IN_A_KEY = re.compile(r"^(?:~|\.\.?)/|://|[(\[]$|^/[a-z]+/|PrivateKey")
_NAME_IN_CODE = re.compile(r"(?i)[a-z_]+[0-9]?(?:_[a-z]+[0-9]?)*")


def _is_key(value: str) -> bool:
    return len(value) >= 16 and looks_random(value) and not _NOT_IN_A_KEY.search(value[:200])


def _is_password(value: str) -> bool:
    value = value[:200]
    if is_placeholder(value) or _NOT_IN_A_PASSWORD.search(value):
        return False
    has_both = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return looks_random(value) or (has_both and not _NAME_IN_CODE.fullmatch(value))


def _is_secret_variable(value: str) -> bool:
    """Return whether a variable's value is a secret. The variable's name leaves little doubt."""
    return not is_plain(value) and not _NOT_IN_A_PASSWORD.search(value[:200]) and not is_placeholder(value)


def _is_real_password(value: str) -> bool:
    """Return whether a value is a real password, in a place where only a password can appear."""
    usual = ("pass", "password", "passwd", "pwd", "secret", "token", "x-oauth-basic")
    return value.lower() not in usual and not is_placeholder(value)


_OWN_RULES = (
    Rule(rf"((?:{_SURE_PREFIXES})[\w-]{{16,}}(?:\.[\w-]{{16,}})*)"),
    Rule(rf"{_START}((?:{_SHORT_PREFIXES})[\w-]{{20,}})", looks_random),
    Rule(rf"{_START}(hf_[A-Za-z]{{34}}|sk-[A-Za-z0-9]{{32,}}|sk-ant-[\w-]{{20,}})", to_end_of_word=True),
    Rule(rf"{_START}(AIza[\w-]{{35}})", lambda key: len(key) == 39, to_end_of_word=True),
    # The start of a key, in an excerpt.
    Rule(rf"{_START}((?:{_SURE_PREFIXES}|{_LIBRARY_PREFIXES})[\w.-]{{4,}}){_ELLIPSIS}"),
    Rule(rf"{_START}((?:{_SHORT_PREFIXES})[\w-]{{6,}}){_ELLIPSIS}", looks_random),
    Rule(rf"{_KEY}{_IS}{_QUOTE}?([\w+/=-]{{8,}}){_ELLIPSIS}", looks_random),
    Rule(rf"://[\w.-]*:([^\s/@{_ELLIPSIS}]+){_ELLIPSIS}", lambda rest: not rest.isdigit()),
    Rule(r"""://[^\s/:"'<>\[\]]*:([^\s/"<>\\]+)@[\w\[]""", _is_real_password),
    Rule(r"""curl [^\n|;]{0,200}?(?:-u|--user) ["']?[\w.@-]+:([^\s"'\\]+)""", _is_real_password),
    Rule(r"\b(?i:bearer) +([\w.~+/-]{12,}=*)", looks_random),
    Rule(rf"(?i:authorization){_IS}{_QUOTE}?(?i:(?:bearer|basic|token) +)([\w.~+/-]{{8,}}=*)", _is_password),
    Rule(rf"{_KEY}{_IS}{_QUOTED}", _is_key),
    Rule(rf"(?:{_KEY}{_IS}|(?:--[a-z-]*(?:key|token|secret)|aws_secret_access_key) +){_BARE}", _is_key),
    Rule(rf"(?:{_PASSWORD}{_IS}|--password +){_QUOTED}", _is_password),
    Rule(rf"(?:{_PASSWORD}{_IS}|--password +){_BARE}", _is_password),
    Rule(rf"(?:API_KEY|SECRET_KEY|_TOKEN|SECRET|PASSWORD)={_QUOTE}?{_BARE}", _is_secret_variable),
    # An AWS secret key has no prefix, but often follows its id, as in the console's CSV file.
    Rule(r"""A[KS]IA[0-9A-Z]{16}[\s,:;"']{1,8}([A-Za-z0-9+/]{40})\b""", looks_random),
    # The end of a private key whose heading was cut off.
    Rule(rf"((?:[A-Za-z0-9+/]{{60,}}\r?\n)+[A-Za-z0-9+/=]*)\s*-----END [A-Z0-9 ]*{_KEY_HEADING}"),
)
_PRIVATE_KEY = Rule(rf"(?:BEGIN [A-Z0-9 ]*{_KEY_HEADING}|Private-Lines: [0-9]+)")

_REST_OF_WORD = re.compile(rb"[\w-]*")
_SEPARATORS = b' \t\r\n=:"'
# Between two lines of a key there may be an escape, quotes, a line number or the headers of encryption.
_NEXT_LINE = re.compile(rb"(?s)(?:\\[nr]|(?!-----).){0,120}?(?<!\\)([A-Za-z0-9+/]{20,}=*)")
_LAST_LINE = re.compile(rb"(?s)(.{0,100}?)(?:\s|\\[nr])*+-{4,5} ?END ")
_NOT_LATIN = re.compile("[^\0-\xff]")


def _library_rules() -> Iterator[Rule]:
    """Yield the library's patterns as rules. Its code that tries a key on the vendor's server never runs."""
    detectors: dict[str, Any] = get_mapping_from_secret_type_to_class()
    for detector in detectors.values():
        name = detector.__name__
        if not issubclass(detector, RegexBasedDetector) or name in _REPLACED:
            continue
        for regex in detector().denylist:
            pattern = _BEYOND_RE2.sub("", regex.pattern)
            pattern = f"{_START}({pattern})" if name in _NEED_A_START else pattern
            flags = "(?i)" if regex.flags & re.IGNORECASE else ""
            yield Rule(flags + pattern, _LOOSE.get(name, bool), to_end_of_word=True)


@cache
def _compiled() -> tuple[Any, list[tuple[Any, Rule]]]:
    """Compile a set that tells in one pass which rules match at all, and also each rule alone."""
    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, 64 * 2**20
    rules = [*_library_rules(), *_OWN_RULES, _PRIVATE_KEY]
    every = re2.Set.SearchSet(options)
    for rule in rules:
        every.Add(rule.pattern.encode())
    every.Compile()
    return every, [(re2.compile(rule.pattern.encode(), options), rule) for rule in rules]


def secret_spans(text: str) -> Iterator[Span]:
    """Yield the spans of the secrets that the patterns find. They are in no order, and may overlap."""
    every, rules = _compiled()
    data = _to_latin1(text)
    for index in every.Match(data) or ():
        regex, rule = rules[index]
        position = 0
        while match := regex.search(data, position):
            if rule is _PRIVATE_KEY:
                start, stop = _key_body(data, match.end())
            else:
                start, stop = _secret_in(match, data, rule)
            if rule.accepts(text[start:stop]):
                yield start, stop
            position = max(stop, match.start() + 1)


def _to_latin1(text: str) -> bytes:
    """Encode a text with one byte for each character, so that positions in both are the same."""
    return (text if text.isascii() else _NOT_LATIN.sub("\xff", text.replace("…", "\x85"))).encode("latin-1")


def _secret_in(match: Any, data: bytes, rule: Rule) -> Span:
    start, stop = match.span(match.re.groups)
    if rule.to_end_of_word:
        if stop - start < 16:  # some of the library's groups hold only a prefix
            start, stop = match.span()
        found = data[start:stop]
        start, stop = stop - len(found.lstrip(_SEPARATORS)), start + len(found.rstrip(b' \t\r\n"'))
        rest = _REST_OF_WORD.match(data, stop)
        stop = rest.end() if rest else stop
    return start, stop


def _key_body(data: bytes, position: int) -> Span:
    """Return the span of the lines after a private key's heading.

    It is empty where code only names the heading.
    """
    start = stop = position
    while (line := _NEXT_LINE.match(data, stop)) and (len(line[1]) >= 60 or looks_random(line[1].decode())):
        start, stop = line.start(1) if start == stop else start, line.end()
    if start < stop and (last := _LAST_LINE.match(data, stop)):
        stop = last.end(1)
    return start, stop
