"""Cutting and damaging a log, for the property tests of every reader.

@given(data=st.data())
def test_damage(tmp_path_factory, data):
    survives(tmp_path_factory.mktemp("log") / "log", data.draw(damaged(RECORDS, as_lines)))
"""

import copy
import json
import os
from unittest import mock

from hypothesis import strategies as st

from trajectories import LogError
from trajectories.core.codec import encode_event
from trajectories.events import Subagent
from trajectories.formats import read_file
from trajectories.formats.shared.translation import subagent_run

ODD_VALUES = [None, True, 0, -1, 1.5, 10**30, float("nan"), "", "x", "\ud800", "[", "{}"]
ODD_VALUES += [[], {}, [None], [[]], [{}], ["x"], {"type": []}, [{"type": {}, "role": []}]]


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def as_document(value):
    return json.dumps(value, indent=2).encode()


def places(value, path=()):
    """The path of keys to every value inside this one."""
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from places(child, (*path, key))


def replaced(value, path, new):
    """A copy with `new` at `path`, or with nothing there if `new` is `...`."""
    changed = copy.copy(value)
    if len(path) > 1:
        changed[path[0]] = replaced(value[path[0]], path[1:], new)
    elif new is ...:
        del changed[path[0]]
    else:
        changed[path[0]] = new
    return changed


@st.composite
def retyped(draw, value):
    """The JSON value with a few of its parts gone, or replaced by something of any type."""
    for _ in range(draw(st.integers(1, 6))):
        if paths := list(places(value)):
            path = paths[draw(st.integers(0, len(paths) - 1))]
            value = replaced(value, path, draw(st.sampled_from([..., *ODD_VALUES])))
    return value


def cut(data):
    return st.integers(0, len(data)).map(lambda size: data[:size])


@st.composite
def garbled(draw, data):
    """The bytes with a few stretches dropped, doubled or overwritten."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        stop = start + draw(st.integers(0, 200))
        filling = st.sampled_from([b"", b"\n", b"\0" * 8, b'"', b"\xff", data[start:stop] * 2])
        data = data[:start] + draw(filling | st.binary(max_size=8)) + data[stop:]
    return data


def damaged(value, encode=as_document):
    """The bytes of `value`, harmed in any of these ways."""
    return st.one_of(retyped(value).map(encode), cut(encode(value)), garbled(encode(value)))


@mock.patch.dict(os.environ, CLINSEC_DEBUG="1")  # or a reader's bug would pass as a LogError
def survives(path, data):
    """Write the log and read all of it. Its runs, or none if it is refused with a LogError."""
    path.write_bytes(data)
    try:
        runs = list(read_file(path))
    except LogError:
        return []
    for run in runs:
        _read_all(run)
    return runs


def survives_every_retyping(path, value, encode=as_document, values=(None, 7, "x", [[]], {"type": []})):
    """Each place in turn, where hypothesis only samples. For small fixtures."""
    for place in places(value):
        for new in values:
            survives(path, encode(replaced(value, place, new)))


def _read_all(run):
    run.summary()
    for turn in run.turns():
        assert all(isinstance(exchange.command, str) for exchange in turn.exchanges)
    for event in run.source.events(0, None):
        encode_event(event)
        if isinstance(event, Subagent):
            _read_all(subagent_run(run, event))
