"""One input, wherever it lies, and its text."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

import webencodings

from tidl_logparse.errors import ReadError

LIMIT_BYTES = 1 << 30
TOO_LARGE = "holds more than 1 GiB, the most that is read"
LFS_POINTER = "version https://git-lfs"
STREAM_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error)

_CHUNK_BYTES = 1 << 20
_COMPRESSED = (".gz", ".xz", ".bz2")
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b\x08": gzip.open, b"\xfd7z": lzma.open, b"BZh": bz2.open}


@dataclass(frozen=True)
class File:
    path: PurePath
    data: bytes | None = None
    """The content of a stream or an archive's member; None for a file on disk."""
    encoding: str | None = None
    """Set if it was text already, and so is not open to the user's choice."""

    @property
    def source(self) -> str:
        """What tables and messages call it."""
        return str(self.path).encode(errors="replace").decode()

    @property
    def name(self) -> str:
        """The file's own name, less any suffix of compression."""
        return self.path.stem if self.path.suffix.lower() in _COMPRESSED else self.path.name

    def read(self, most: int | None = None) -> bytes:
        """The content, or its start. A compressed file that is cut off gives what it holds."""
        with self.open(most) as (stream, size):
            return stream.read(size)

    def open_raw(self) -> io.BufferedReader | io.BytesIO:
        return Path(self.path).open("rb") if self.data is None else io.BytesIO(self.data)

    @contextmanager
    def open(self, most: int | None = None) -> Iterator[tuple[io.BufferedIOBase, int]]:
        """A stream that can seek, and the number of bytes in it, up to `most`."""
        try:
            with self.open_raw() as raw:
                decompress = _DECOMPRESSORS.get(raw.read(3))
                raw.seek(0)
                stream = decompress(raw) if decompress else raw
                size = _unpacked_size(stream, most or LIMIT_BYTES) if decompress else stream.seek(0, io.SEEK_END)
                if size > LIMIT_BYTES:
                    raise ReadError(f"{self.source}: {TOO_LARGE}")
                stream.seek(0)
                yield stream, min(size, most or size)
        except STREAM_ERRORS as error:
            raise ReadError(f"{self.source}: {getattr(error, 'strerror', None) or error}") from error

    def text(self, encoding: str, most: int | None = None) -> str:
        """The content as text. A byte-order mark overrides `encoding`."""
        fallback = webencodings.Encoding(encoding, codecs.lookup(self.encoding or encoding))
        return str(webencodings.decode(self.read(most), fallback)[0])


def check_encoding(encoding: str) -> None:
    try:
        File(PurePath(), b"text").text(encoding)
    except (LookupError, ValueError, TypeError, AssertionError) as error:
        raise ReadError(f"{encoding!r} is not a text encoding; try one like cp1252 or utf-16-le") from error


def _unpacked_size(stream: io.BufferedIOBase, enough: int) -> int:
    """Counting first keeps a file that unpacks to too much out of memory."""
    size = 0
    try:
        while size <= enough and (chunk := stream.read1(min(enough, _CHUNK_BYTES))):
            size += len(chunk)
    except EOFError:
        if not size:
            raise
    return size


def from_stream(stream: IO[bytes] | IO[str]) -> File:
    name = str(getattr(stream, "name", "") or "<stream>")
    chunks: list[Any] = []
    size = 0
    try:
        while chunk := stream.read(_CHUNK_BYTES):
            chunks.append(chunk)
            size += len(chunk)
            if size > LIMIT_BYTES:
                raise ReadError(f"{name}: {TOO_LARGE}")
    except (*STREAM_ERRORS, ValueError) as error:
        raise ReadError(f"{name}: {error}") from error
    if chunks and isinstance(chunks[0], str):
        return File(PurePath(name), "".join(chunks).encode(errors="replace"), "utf-8")
    return File(PurePath(name), b"".join(chunks))
