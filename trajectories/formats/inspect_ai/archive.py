"""Reads the entries of a zip file, within the size limits."""

import copy
import struct
import sys
import zipfile
import zlib
from typing import IO

from trajectories.util.errors import LogError
from trajectories.util.limits import MAX_DOCUMENT_BYTES, MAX_UNPACKED_BYTES

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_RATIO = 200  # lets a large honest log past MAX_UNPACKED_BYTES; a bomb's is 1,000 or more

_ZIP_ZSTANDARD = 93
_DAMAGE_ERRORS: tuple[type[Exception], ...] = (zipfile.BadZipFile, zlib.error, zstd.ZstdError, struct.error)
_DAMAGE_ERRORS += (EOFError, OSError, OverflowError, RuntimeError, ValueError)


class Archive:
    """An open zip file. Of several entries with one name the last counts, as in Inspect."""

    def __init__(self, file: IO[bytes]) -> None:
        self._limit = max(MAX_UNPACKED_BYTES, MAX_RATIO * file.seek(0, 2))
        try:
            self._zip = zipfile.ZipFile(file)
        except _DAMAGE_ERRORS:
            raise LogError("the zip is cut off or damaged; if Inspect is writing it now, try again") from None
        self.entries = {entry.filename: entry for entry in self._zip.infolist()}

    def check_total_size(self) -> None:
        """Check the stated sizes, past which `read` never goes. Entries can overlap, so both kinds count."""
        if sum(max(entry.file_size, entry.compress_size) for entry in self.entries.values()) > self._limit:
            raise LogError(f"unpacks to more than the limit of {self._limit // 2**20:,} MiB")

    def read(self, name: str) -> bytes:
        """Return an entry's bytes. Raises LogError if it is too large or damaged."""
        entry = self.entries[name]
        check_size(name, max(entry.file_size, entry.compress_size))
        # zipfile may unpack the other methods in one piece, whatever size the entry states.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZIP_ZSTANDARD):
            raise LogError(f"{name} is compressed with a method other than deflate or zstd")
        try:
            with self._open(entry) as file:
                data = file.read(entry.file_size)
            if zlib.crc32(data) != entry.CRC:
                raise zipfile.BadZipFile
        except _DAMAGE_ERRORS:
            raise LogError(f"{name} is damaged") from None
        return data

    def _open(self, entry: zipfile.ZipInfo) -> IO[bytes] | zstd.ZstdFile:
        if entry.compress_type != _ZIP_ZSTANDARD:
            return self._zip.open(entry)
        # Inspect starts a new zstd frame every 200 MiB, and zipfile's own zstd stops after the first.
        raw = copy.copy(entry)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, entry.compress_size
        del raw.CRC  # which is that of the unpacked bytes
        return zstd.ZstdFile(self._zip.open(raw))


def check_size(name: str, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise LogError(f"{name} unpacks to more than the limit of {MAX_DOCUMENT_BYTES // 2**20:,} MiB")
