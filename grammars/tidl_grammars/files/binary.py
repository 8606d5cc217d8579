"""Reading numbers from a binary file without trusting it."""

import struct
from dataclasses import dataclass
from io import BufferedIOBase
from typing import Any

MERGED_MARK = struct.pack("<I", 0xFF00FF00)
"""Of a file that holds several subgraphs."""


class FailedCheckError(Exception):
    """The message names the check."""


class CutShortError(FailedCheckError):
    pass


def check(passed: object, what: str) -> None:
    if not passed:
        raise FailedCheckError(what)


@dataclass(frozen=True)
class Bytes:
    """A stretch of a file. Nothing is read until it is asked for, and nothing outside the stretch."""

    stream: BufferedIOBase
    size: int
    start: int = 0

    def part(self, offset: int, size: int) -> "Bytes":
        check(offset >= 0 and size >= 0, "an offset or a size is negative")
        if offset + size > self.size:
            raise CutShortError(f"it has {self.size:,} bytes, and its content needs at least {offset + size:,}")
        return Bytes(self.stream, size, self.start + offset)

    def read(self, offset: int, size: int) -> bytes:
        self.stream.seek(self.part(offset, size).start)
        return self.stream.read(size)

    def unpack(self, form: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(f"<{form}", self.read(offset, struct.calcsize(f"<{form}")))

    def word(self, offset: int) -> int:
        return int(self.unpack("i", offset)[0])
