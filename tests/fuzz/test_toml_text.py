import pytest

from sps_reference.toml_text import TomlError, parse_toml

TEXT = 'name = "Zoë’s café"\nnote = """\none\ntwo"""\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_any_editor_gives_the_same_values(encoding, line_end):
    data = TEXT.replace("\n", line_end).encode(encoding)
    assert parse_toml(data) == {"name": "Zoë’s café", "note": "one\ntwo"}


@pytest.mark.parametrize(
    "line", ["out = “runs”", r'out = "C:\Users\me"', "fast = True", "budget = 1,5", "first = 2"]
)
def test_an_error_names_the_line(line):
    with pytest.raises(TomlError, match=r"not valid TOML: .*at line 2, column"):
        parse_toml(f"first = 1\n{line}\nlast = 1\n".encode())


@pytest.mark.parametrize("line", [r'out = "C:\new\table.csv"', r'out = [".\runs"]'])
def test_a_windows_path_is_not_read_as_escapes(line):
    with pytest.raises(TomlError, match=r"line 2: .*single quotes"):
        parse_toml(f"first = 1\n{line}".encode())


def test_backslashes_and_curly_quotes_that_are_meant_are_kept():
    lines = [r"a = 'C:\new'", r'b = "C:\\new"', 'c = "“x”"', "d = '''", r'p = "C:\new"', "'''"]
    expected = {"a": r"C:\new", "b": r"C:\new", "c": "“x”", "d": 'p = "C:\\new"\n'}
    assert parse_toml("\n".join(lines).encode()) == expected


@pytest.mark.parametrize("value", ["9" * 5000, "[" * 5000, "[1,\n"], ids=["long", "deep", "open"])
def test_what_the_parser_cannot_take_is_an_error_of_ours(value):
    with pytest.raises(TomlError, match="not valid TOML"):
        parse_toml(f"a = {value}".encode())
