"""Turning a file as people saved it (compressed, UTF-16, CR line ends, a pipe) into plain UTF-8."""

import codecs
import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import chain
from typing import IO

from trajectories.util.errors import LogError
from trajectories.util.limits import MAX_BYTES_AT_ANY_RATIO, MAX_PACKING_RATIO, MAX_UNPACKED_BYTES

_CHUNK = 2**20
_READ = 2**16
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
# The module that opens each kind of compressed file, by its first bytes.
_OPENERS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma", b"\x28\xb5\x2f\xfd": _ZSTD, b"BZh91AY": "bz2"}
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    # Without a mark: JSON opens with ASCII, which in UTF-16 has a NUL beside every letter.
    even, odd = head[0:16:2], head[1:16:2]
    if len(odd) > 1 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) > 1 and all(odd) and not any(even):
        return "utf-16-be"
    return None


def _ends_lines_with_cr(head: bytes) -> bool:
    return b"\n" not in head and b"\r" in head[:-1]


def needs_unpacking(head: bytes) -> bool:
    if head.startswith(b"PK\x03\x04"):  # a zip, whose bytes are no text whatever they look like
        return False
    return head.startswith(tuple(_OPENERS)) or _wide_encoding(head) is not None or _ends_lines_with_cr(head)


def check_unpacked_size(unpacked: int, packed: int) -> None:
    """Raises LogError if so many bytes out of so few are past a limit."""
    if unpacked > MAX_UNPACKED_BYTES:
        raise LogError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20:,} MiB")
    if unpacked > max(MAX_BYTES_AT_ANY_RATIO, packed * MAX_PACKING_RATIO):
        size = f"{MAX_BYTES_AT_ANY_RATIO // 2**20:,} MiB"
        raise LogError(
            f"unpacks to over {size} and to more than the limit of {MAX_PACKING_RATIO} times its size"
        )


def _opener(head: bytes) -> str | None:
    return next((name for magic, name in _OPENERS.items() if head.startswith(magic)), None)


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """Return a reader of the file's plain bytes, from its start."""
    file.seek(0)
    module = _opener(file.read(8))
    file.seek(0)
    plain: IO[bytes] = import_module(module).open(file) if module else file
    return plain


def damage_errors() -> tuple[type[Exception], ...]:
    """Return what reading a damaged archive can raise."""
    return EOFError, OSError, zlib.error, import_module("lzma").LZMAError, import_module(_ZSTD).ZstdError


def unpack(head: bytes, rest: IO[bytes]) -> tuple[IO[bytes], str | None]:
    """Return a plain copy of the file, and the damage that ended it early, if any."""
    if not rest.seekable():
        rest = _copy(chain([head], iter(partial(rest.read, _READ), b"")), lambda: MAX_UNPACKED_BYTES)
    source, damage = decompressed(rest), None

    def chunks() -> Iterator[bytes]:
        nonlocal damage
        try:
            # One step at a time, since a read that meets damage drops all that it has unpacked.
            yield from iter(partial(getattr(source, "read1", source.read), _READ), b"")
        except damage_errors():
            if source is rest:
                raise
            kind = str(_opener(head)).rpartition(".")[2]
            damage = f"the {kind} data is damaged or cut off; what precedes the damage was read"

    return _copy(_with_line_feeds(_as_utf8(chunks())), rest.tell), damage


def _copy(chunks: Iterator[bytes], packed_size: Callable[[], int]) -> IO[bytes]:
    import tempfile

    copy = tempfile.SpooledTemporaryFile(max_size=16 * _CHUNK)  # noqa: SIM115 (the caller keeps it)
    try:
        for chunk in chunks:
            copy.write(chunk)
            check_unpacked_size(copy.tell(), packed_size())
    except LogError:
        copy.close()
        raise
    return copy


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(filter(None, chunks), b"")
    encoding = _wide_encoding(first)
    if encoding is None:
        return chain([first], chunks)
    return (text.encode() for text in codecs.iterdecode(chain([first], chunks), encoding, "replace"))


def _with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(chunks, b"")
    whole = chain([first], chunks)
    return (chunk.replace(b"\r", b"\n") for chunk in whole) if _ends_lines_with_cr(first) else whole
