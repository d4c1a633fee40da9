"""Find the numbers in a line, each with the text before it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_DECIMAL = r"(?:\d{1,30}(?:\.\d{1,30})?|\.\d{1,30})"
_NUMBER = re.compile(
    rf"""(?<![\w.])(?P<digits>-?{_DECIMAL})(?:[eE](?P<exponent>[-+]?\d{{1,2}}))?(?!\.?\d)
         (?:(?P<percent>\ ?%)|\ ?(?:/|out\ of)\ ?(?:(?P<hundred>100)|1)(?:\.0+)?(?!\.?\d))?
       | \b(?:nan|NaN|None|null|N/A)\b""",
    re.VERBOSE,
)
_WEIGHT = r"(?:0?\.(?:35|25|2)0{0,3}|(?:35|25|20)%)(?![\d.])"
_CONTRIBUTION = rf"(?: ?(?:=|->|→) ?{_DECIMAL})?"
_FORMULA_START = r"(?:100 ?[*×x]|1(?:\.0)? ?[-−]|max\(|\(|[\d.]+ ?/ ?100 ?(?==))"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?:np\.float\d\d|array|Decimal)\('?([^(),']{1,40})'?(?:, dtype=\w+)?\)", r"\1"),
        (r"\*\*|`|\\n", ""),
        # A formula with its result, for the SPS or a component: only the result matters.
        (
            rf"([:=]) ?{_FORMULA_START}[^=:,]{{0,99}}(?:,[^=:,]{{1,40}})?=",
            r"\1",
        ),
        (r"([:=])[-\d.*×x%() ]{1,40}\+[-+\d.*×x%() ]{1,120}=", r"\1"),
        # A score times its weight, in either order.
        (rf"(?<=[\d%]) {{0,4}}[*×x] {{0,4}}{_WEIGHT}{_CONTRIBUTION}", " ;"),
        (rf"(?<![\w.]){_WEIGHT} {{0,4}}[*×x] {{0,4}}({_DECIMAL}){_CONTRIBUTION}", r"\1 ;"),
        # An aside between a label and its value, as in "FGSM (weight 35%): 0.52".
        (r"[(\[][^()\[\]\d]{0,40}\d[^()\[\]]{0,40}[)\]](?=\s{0,40}(?:[:=]|\.?\d))", " "),
    )
]
_MAY_NEED_REWRITING = re.compile(r"[(\[*×`\\=]|[\d %]x[\d .]")
_MORE_NUMBERS = re.compile(r"[\s,|│]*(?:->|→|to\b|vs\b)?\s*(?P<next>-?\.?\d[\d.]*%?)(?![\w.%]*[:)] |\w)")
_NOT_ALONE = re.compile(
    r"""(?i)\w|[-/:]\d|\s*[-−+*×x/^]\s*(?:[\d.(]\d*|max)|\s*[*×]\s*[a-z]
       |\ (?:s|ms|secs?|seconds|steps?|rows?|samples?|walks?|times|flip\w*|done|complete\w*)\b
       |\ (?:if|when)\b | \|[\ \#█-▏]{3}
       |\ \(?(?:weight(?:ed)?|raw|epsilon|accuracy|auroc|auc|drop|ece|contribution)\s*(?:[),]|$)""",
    re.VERBOSE,
)
_OPERAND_FOLLOWS = re.compile(r"(?:[<≥≤+*×/±]|(?<![-=>])>|[<>!=]=|\w, )[\s(]*$")
_ENDS_A_VALUE = re.compile(r"""\s*(?:$|[,;|│})\]"'(✓✔]|\.$|[A-Za-z_]+\s*[=:]|[-–=]>|→)|\s\s|\ [A-Z]{2}""")


class Number(NamedTuple):
    """Holds a number as it was printed, so that no digit is lost when a percentage is scaled."""

    digits: str
    exponent: int
    out_of_100: bool

    def scaled(self, shift: int) -> tuple[float, int]:
        """Return the value times 10 ** `shift`, and its count of decimals."""
        exponent = self.exponent + shift
        return float(f"{self.digits}e{exponent}"), max(0, len(self.digits.partition(".")[2]) - exponent)


def simplify(line: str) -> str:
    if not _MAY_NEED_REWRITING.search(line):
        return line
    for pattern, replacement in _REWRITES:
        line = pattern.sub(replacement, line)
    return line


def only_number(cell: str) -> Number | None:
    found = _NUMBER.fullmatch(cell.strip("\"' "))
    return _number(found) if found else None


def labelled_numbers(line: str) -> Iterator[tuple[str, Number | None]]:
    """Yield each number with the text before it, and last the rest.

    None stands for a number that is not a value.
    """
    position = 0
    for found in _NUMBER.finditer(line):
        label, position = line[position : found.start()], found.end()
        is_value = _stands_alone(label, found, line[position : position + 60])
        yield label, _number(found) if is_value else None
    yield line[position:], None


def _number(found: re.Match[str]) -> Number | None:
    if not found["digits"]:
        return None
    return Number(found["digits"], int(found["exponent"] or 0), bool(found["percent"] or found["hundred"]))


def _stands_alone(label: str, found: re.Match[str], rest: str) -> bool:
    if _OPERAND_FOLLOWS.search(label[-8:]) or _NOT_ALONE.match(rest):
        return False
    if more := _MORE_NUMBERS.match(rest):
        # Of several numbers in a row, the first is known to be the score only if a weight is next.
        return bool(re.fullmatch(_WEIGHT, more["next"]))
    # Whole numbers are mostly counts, list markers and prose.
    in_prose = re.search(r"[A-Za-z]+ [A-Za-z]+ [A-Za-z]+ $", label[-40:])
    return "." in found[0] or bool(_ENDS_A_VALUE.match(rest) and not in_prose)
