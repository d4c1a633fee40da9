"""Files as people save them, and as crashes leave them, in both formats."""

import bz2
import codecs
import gzip
import json
import lzma

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests import builders
from tests.trajectories.formats import mini_logs
from tests.trajectories.formats.inspect_logs import zstd
from trajectories import LogError, load_runs
from trajectories.export.plain_text import transcript
from trajectories.formats.native import native_lines

OUTPUTS = ["é ☃ 😀\n", "a\u2028b\x85c\n", "three\n"]
NATIVE = builders.encoded(builders.run_events(OUTPUTS))
MINI = json.dumps(mini_logs.counting(OUTPUTS), indent=2, ensure_ascii=False).encode()
DAMAGE = [pytest.param(b'{"oops', id="junk"), pytest.param(b"\0" * 40, id="nuls")]

both_formats = pytest.mark.parametrize("clean", [NATIVE, MINI], ids=["native", "mini"])
reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def crlf(data):
    return data.replace(b"\n", b"\r\n")


SAVED_AS = {
    "crlf": crlf,
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "powershell": lambda data: codecs.BOM_UTF16_LE + crlf(data).decode().encode("utf-16-le"),
    "utf-16-be without a mark": lambda data: data.decode().encode("utf-16-be"),
    "utf-32": lambda data: data.decode().encode("utf-32"),
    "utf-32-le without a mark": lambda data: data.decode().encode("utf-32-le"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n\t\n"),
    "no last line end": bytes.rstrip,
    "gzip": gzip.compress,
    "zstd in frames": lambda data: zstd.compress(data[:1]) + zstd.compress(data[1:]),
    "gzip in parts": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
    "gzip of utf-16": lambda data: gzip.compress(data.decode().encode("utf-16")),
}


def outputs(run):
    return [exchange.result.output for turn in run.turns() for exchange in turn.exchanges if exchange.result]


def contents(run):
    return replace(run.summary(), path=""), run.prompts, list(run.turns())


def with_line(data, number, *lines):
    old = data.split(b"\n")
    return b"\n".join([*old[: number - 1], *lines, *old[number:]])


def line_of(data, text):
    return data[: data.index(text)].count(b"\n") + 1


@both_formats
@pytest.mark.parametrize("way", SAVED_AS)
def test_reads_as_the_clean_file_does(opened, clean, way):
    run = opened(SAVED_AS[way](clean))
    assert (contents(run), run.problems) == (contents(opened(clean)), [])
    assert outputs(run) == OUTPUTS


@both_formats
def test_invalid_utf8_and_lone_surrogates_are_read(opened, clean):
    run = opened(clean.replace(b"three", b"\xff \\ud800"))
    assert (outputs(run)[2], run.problems) == ("\ufffd \ud800\n", [])


@both_formats
def test_a_cut_off_file_keeps_what_precedes_the_cut(opened, clean):
    run = opened(clean[: clean.index(b"three")])
    assert outputs(run) == OUTPUTS[:2]
    assert [(p.line, "cut off" in p.message) for p in run.problems] == [(line_of(clean, b"three"), True)]


def test_a_number_that_is_cut_is_not_read_as_a_smaller_one(opened):
    chat = {"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]}
    run = opened(json.dumps(chat | {"reward": 0.75}).encode().removesuffix(b"5}"))
    assert (run.summary().turns, run.summary().score, len(run.problems)) == (1, None, 1)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_cut_anywhere_is_reported_with_the_last_run(tmp_path, indent):
    turn = [{"role": "user", "content": "Q [1]"}, {"role": "assistant", "content": "A {é}"}]
    chats = [{"id": name, "messages": turn * 2} for name in "ab"]
    data = json.dumps(chats, indent=indent, ensure_ascii=False).encode()
    counts = set()
    for size in range(data.index(b"}") + 80, len(data)):
        (tmp_path / "log").write_bytes(data[:size])
        runs = list(load_runs(tmp_path / "log"))
        counts.add(sum(run.summary().turns for run in runs))
        assert any("cut off" in problem.message for problem in runs[-1].problems), size
    assert counts == {1, 2, 3, 4}


@pytest.mark.parametrize("junk", DAMAGE)
def test_a_native_line_of_junk_anywhere_costs_nothing_else(opened, junk):
    expected, lines = contents(opened(NATIVE)), NATIVE.split(b"\n")
    for number in range(1, len(lines) + 1):
        run = opened(with_line(NATIVE, number, junk, lines[number - 1]))
        assert (contents(run), [problem.line for problem in run.problems]) == (expected, [number])


@pytest.mark.parametrize("junk", DAMAGE)
@pytest.mark.parametrize("number", range(1, 10))
def test_a_damaged_native_line_costs_that_line_only(opened, junk, number):
    run = opened(with_line(NATIVE, number, junk))
    assert [problem.line for problem in run.problems if problem.line] == [number]
    assert run.summary().turns == 3
    assert outputs(run) == [output for i, output in enumerate(OUTPUTS) if number != 2 * i + 4]


@pytest.mark.parametrize("junk", DAMAGE)
def test_a_damaged_line_of_a_document_is_an_error_that_names_it(opened, junk):
    for number in range(3, MINI.count(b"\n") + 1):
        # An open quote is only found to be wrong on the next line.
        with pytest.raises(LogError, match=f"not valid JSON at line ({number}|{number + 1}) "):
            opened(with_line(MINI, number, junk))


def test_nuls_inside_a_string_are_damage_and_not_text(opened):
    native, mini = (clean.replace(b"Thought 2", b"Tho\0\0\0\0 2", 1) for clean in (NATIVE, MINI))
    run = opened(native)
    assert [problem.line for problem in run.problems] == [line_of(NATIVE, b"Thought 2")]
    assert outputs(run) == OUTPUTS
    with pytest.raises(LogError, match=f"line {line_of(MINI, b'Thought 2')} "):
        opened(mini)


def test_a_trailing_comma_is_an_error(opened):
    with pytest.raises(LogError, match=r"not valid JSON at line \d+ \(trailing comma\)"):
        opened(MINI.replace(b"\n  ],", b",\n  ],"))


@pytest.mark.parametrize(("kept", "expected"), [(MINI.index(b"three"), OUTPUTS[:2]), (len(MINI), OUTPUTS)])
def test_nuls_at_the_end_of_a_document_are_reported(opened, kept, expected):
    run = opened(MINI[:kept] + b"\0" * 100)
    assert (outputs(run), len(run.problems)) == (expected, 1)


@both_formats
@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
@pytest.mark.parametrize("spoil", [lambda data: data[:-12], lambda data: data[:40] + bytes(60) + data[100:]])
def test_a_broken_archive_is_an_error(opened, clean, pack, spoil):
    with pytest.raises(LogError, match="archive is damaged or cut off"):
        opened(spoil(pack(clean)))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (codecs.BOM_UTF8 + b"\r\n", "empty"),
        (gzip.compress(b""), "empty"),
        (b"\x1f\x8bnot really", ".gz archive"),
        (b"\x89PNG" + bytes(range(256)), "binary"),
        (b"\0" * 5000, "binary"),
        (b"a,b\n1,2\n", "known format"),
        (b'{"a": 1}\n{"a": 2}\n', "known format"),
        (b'{\n  "info": {\n    "exit', "not valid JSON at line 3"),
        (b'{\n  "type": "run",\n  "format": "clinsec-run"\n}\n', "one whole event on each line"),
        # It is both too deep and unfinished, and which of them the parser meets depends on the Python.
        (b"[" * 5000, "not an agent log|not valid JSON at line 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_log_gets_one_line(opened, data, cause):
    with pytest.raises(LogError, match=cause) as raised:
        opened(data)
    assert "\n" not in str(raised.value)


def use_in_every_way(opened, data):
    try:
        run = opened(data)
    except LogError:
        return
    "".join(transcript(run)).encode()
    for number in range(len(run.outlines) + 1):
        run.source.records(*run.span(number))
    copy = opened(b"".join(native_lines(run)))
    assert (copy.id, copy.summary().tool_calls) == (run.id, run.summary().tool_calls)


@both_formats
@reusing_fixtures
@given(data=st.data())
def test_cut_and_damaged_bytes_give_a_run_or_a_log_error(opened, clean, data):
    spoilt = SAVED_AS[data.draw(st.sampled_from(["crlf", "powershell", "gzip"]))](clean)
    for _ in range(data.draw(st.integers(1, 3))):
        at = len(spoilt) * data.draw(st.integers(0, 999)) // 1000
        gone = data.draw(st.sampled_from([0, 1, 30, 300, len(spoilt)]))
        spoilt = spoilt[:at] + data.draw(st.binary(max_size=4)) + spoilt[at + gone :]
    use_in_every_way(opened, spoilt)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


@both_formats
@reusing_fixtures
@given(data=st.data())
def test_values_of_the_wrong_type_give_a_run_or_a_log_error(opened, clean, data):
    records = [json.loads(line) for line in (clean.splitlines() if clean is NATIVE else [clean])]
    odd = st.sampled_from([None, True, -1, 10**400, float("nan"), "", "\ud800", [], [[]], {}, {"type": []}])
    spots = list(places(records))
    for index in data.draw(st.lists(st.integers(0, len(spots) - 1), min_size=1, max_size=12)):
        parent, key = spots[index]
        parent[key] = data.draw(odd)
    use_in_every_way(opened, "\n".join(map(json.dumps, records)).encode())


@both_formats
@pytest.mark.parametrize("between", [b"", b"\n"])
def test_of_two_joined_files_both_are_read(opened, clean, between, tmp_path):
    (path := tmp_path / "joined").write_bytes(clean + between + clean)
    runs = list(load_runs(path))
    assert [(list(run.turns()), run.problems) for run in runs] == [(list(opened(clean).turns()), [])] * 2
    assert runs[0].id != runs[1].id
