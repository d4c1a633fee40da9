"""A zip file that may use zstd, be cut off, or lie about its sizes."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

from trajectories.formats.shared.logfile import LogFile
from trajectories.util.errors import LogError
from trajectories.util.limits import MAX_DOCUMENT_BYTES, MAX_UNPACKED_BYTES

MAX_RATIO = 200  # lets a large honest log past MAX_UNPACKED_BYTES; a bomb's is 1,000 or more

_LOCAL = struct.Struct("<4s2xHH4xIIIHH")
_MARK, _DESCRIPTOR = b"PK\x03\x04", b"PK\x07\x08"
_STORED, _DEFLATE, _ZSTD = 0, 8, 93
_SIZES_FOLLOW, _IN_ZIP64 = 0x8, 0xFFFFFFFF
_CHUNK = 2**16


class Entry(NamedTuple):
    offset: int  # of its local header
    method: int
    packed: int
    size: int | None  # None if the writer never came back to fill it in
    crc: int


class Archive:
    """Of entries with one name the last counts, as in Inspect."""

    def __init__(self, log: LogFile) -> None:
        self._log = log
        self._unpacked = 0
        with self._log.open() as file:
            self._length = file.seek(0, io.SEEK_END)
            listed = _directory(file)
            self.has_directory = bool(listed)
            self.entries = listed or dict(_scan(file, self._length))
        self._limit = max(MAX_UNPACKED_BYTES, MAX_RATIO * self._length)

    def check_total(self, size: int) -> None:
        if size > self._limit:
            raise LogError(f"unpacks to more than the limit of {self._limit // 2**20:,} MiB")

    @property
    def exhausted(self) -> bool:
        return self._unpacked > self._limit

    def read(self, name: str) -> tuple[bytes, bool]:
        """As much as can be unpacked, and whether that is all of it, unharmed."""
        entry = self.entries[name]
        check_size(name, max(entry.size or 0, min(entry.packed, self._length)))
        data = io.BytesIO()
        for chunk in _unpack(entry.method, self._packed(entry)):
            data.write(chunk)
            self._unpacked += len(chunk)
            self.check_total(self._unpacked)
            check_size(name, data.tell())
            if entry.size is not None and data.tell() > entry.size:
                return data.getvalue()[: entry.size], False
        whole = data.getvalue()
        return whole, entry.size is None or (len(whole) == entry.size and zlib.crc32(whole) == entry.crc)

    def _packed(self, entry: Entry) -> bytes:
        if not 0 <= entry.offset <= self._length - _LOCAL.size:
            return b""
        with self._log.open() as file:
            file.seek(entry.offset)
            header = file.read(_LOCAL.size)
            file.seek(int.from_bytes(header[26:28], "little") + int.from_bytes(header[28:], "little"), 1)
            packed = file.read(min(entry.packed, self._length))
        # Entries can overlap, so reading counts too.
        self._unpacked += len(packed)
        self.check_total(self._unpacked)
        return packed


def check_size(name: str, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise LogError(f"{name} unpacks to more than the limit of {MAX_DOCUMENT_BYTES // 2**20:,} MiB")


def _directory(file: IO[bytes]) -> dict[str, Entry]:
    try:
        with zipfile.ZipFile(file) as archive:
            return {
                i.filename: Entry(i.header_offset, i.compress_type, i.compress_size, i.file_size, i.CRC)
                for i in archive.infolist()
            }
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError, struct.error):
        return {}


def _scan(file: IO[bytes], length: int) -> Iterator[tuple[str, Entry]]:
    """The directory comes last, so a file that is cut off has only each entry's own header."""
    offset = 0
    while offset + _LOCAL.size <= length:
        file.seek(offset)
        mark, flags, method, crc, packed, size, name_length, extra_length = _LOCAL.unpack(
            file.read(_LOCAL.size)
        )
        if mark != _MARK:
            offset = _find(file, _MARK, offset + 1, length)
            continue
        name, extra = file.read(name_length).decode(errors="replace"), file.read(extra_length)
        start = file.tell()
        if _IN_ZIP64 in (packed, size) and extra.startswith(b"\x01\0") and len(extra) >= 20:
            size, packed = struct.unpack_from("<QQ", extra, 4)
        if flags & _SIZES_FOLLOW or (method != _STORED and not packed):
            stop = _find(file, _DESCRIPTOR if flags & _SIZES_FOLLOW else _MARK, start, length)
            packed, size = stop - start, None
        yield name, Entry(offset, method, packed, size, crc)
        offset = start + packed


def _find(file: IO[bytes], mark: bytes, start: int, length: int) -> int:
    for offset in range(start, length, _CHUNK):
        file.seek(offset)
        if (found := file.read(_CHUNK + len(mark)).find(mark)) >= 0:
            return offset + found
    return length


def _unpack(method: int, packed: bytes) -> Iterator[bytes]:
    """In small pieces, so that the caller can stop. It ends quietly at damage."""
    if method == _STORED:
        yield packed
    elif method == _DEFLATE:
        stream = zlib.decompressobj(wbits=-15)
        with suppress(zlib.error):
            # Deflate expands about a thousandfold at most.
            for start in range(0, len(packed), 4096):
                yield stream.decompress(packed[start : start + 4096])
                if stream.eof:
                    return
    elif method == _ZSTD:
        import zstandard

        reader = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(packed), read_across_frames=True)
        with suppress(zstandard.ZstdError):
            yield from iter(lambda: reader.read(2 * _CHUNK), b"")
