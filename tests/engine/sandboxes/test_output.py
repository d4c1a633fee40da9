from hypothesis import given
from hypothesis import strategies as st

from engine.sandboxes.output import BoundedOutput


def bounded(data, limit, chunk=7):
    output = BoundedOutput(limit)
    for start in range(0, len(data), chunk):
        output.add(data[start : start + chunk])
    return output.finish()


@given(st.text("aé€😀", max_size=60), st.integers(1, 80), st.integers(1, 100))
def test_keeps_whole_characters_from_both_ends_and_counts_the_rest(text, limit, chunk):
    data = text.encode()
    kept, omitted = bounded(data, limit, chunk)
    if len(data) <= limit:
        assert (kept, omitted) == (text, 0)
        return
    head, marker, tail = kept.split("\n")
    assert text.startswith(head) and text.endswith(tail)
    assert limit - 6 <= len((head + tail).encode()) == len(data) - omitted <= limit
    assert f"{omitted} of {len(data)} bytes" in marker


def test_invalid_utf8_stays_readable():
    assert bounded(b"a\xff\xe2\x82", 100) == ("a\ufffd\ufffd", 0)
