"""One file, recognised by its content and parsed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cache

from tidl_grammars.cleaning import plain_lines
from tidl_grammars.console import log_parser, parse_log
from tidl_grammars.console.banners import Banner, Mark, ModelCheck
from tidl_grammars.console.layer_table import LayerCount, LayerRows, MacTotal
from tidl_grammars.console.messages import Message
from tidl_grammars.console.offload import Offload
from tidl_grammars.console.progress import Progress
from tidl_grammars.console.router import Router
from tidl_grammars.console.segments import Segment
from tidl_grammars.console.setup import SocFolder
from tidl_grammars.files import FORMATS
from tidl_grammars.files.binary import Bytes
from tidl_grammars.files.format import BinaryFormat, DamagedFileError, Format
from tidl_grammars.records import Entry, Option, Unreadable, place
from tidl_logparse.errors import ReadError
from tidl_logparse.inputs.file import LFS_POINTER, File
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Finding

SIGNATURE_CHARACTERS = 1 << 15
LAYER_TABLE_RECORDS = (LayerCount, LayerRows, MacTotal)

_BINARY_HEAD_BYTES = 12
_LOG_NAME = re.compile(r"(?i)(^[^.]+|\.(log(\.\d+)?|txt|out|err)|perf\.csv)$")
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x1a]")


class LogKind(Enum):
    """The kinds of console text."""

    COMPILE = "compile log"
    MESSAGES = "messages"
    INFERENCE = "inference log"
    LAYER_TABLE = "layer table"


FileKind = LogKind | Format | BinaryFormat


class UnrecognisedError(ReadError):
    """The file is not TIDL's. In a folder that is no fault."""


@dataclass(frozen=True)
class ParsedFile:
    file: File
    kind: FileKind
    entries: list[Entry[object]]
    text: str = field(default="", repr=False)
    """Kept for logs, to show the lines around a finding."""
    findings: tuple[Finding, ...] = ()


def marks_a_compile(record: object) -> bool:
    if isinstance(record, Banner):
        return record.mark not in (Mark.RUNTIME, Mark.FRAME)
    if isinstance(record, Offload):
        return record.compiling
    if isinstance(record, Option):
        return record.name == "tidl_tensor_bits"
    return isinstance(record, (ModelCheck, Segment, *LAYER_TABLE_RECORDS))


def may_be_a_log(file: File) -> bool:
    return bool(_LOG_NAME.search(file.name))


def parse_file(file: File, encoding: str, *, as_log: bool = True, most: int | None = None) -> ParsedFile:
    """Parse a file, or its first `most` bytes. `as_log` allows the console grammars."""
    if b"\0" in file.read(_BINARY_HEAD_BYTES) and (binary := _parse_binary(file)):
        return binary
    text = file.text(encoding, most)
    _refuse_non_text(file, text[:SIGNATURE_CHARACTERS])
    findings = tuple(_undecodable(file, text))
    text = plain_lines(text)
    start = text[:SIGNATURE_CHARACTERS]
    if found := _format_of(start, distinctive=True):
        return ParsedFile(file, found, _entries(file, found, text), findings=findings)
    if as_log:
        log, entries = parse_log(_log_parser(), file.source, text)
        if kind := _kind_of_log(entries):
            return ParsedFile(file, kind, entries, log, findings)
    if found := _format_of(start, distinctive=False):
        return ParsedFile(file, found, _entries(file, found, text), findings=findings)
    raise UnrecognisedError(f"{file.source}: not a TIDL log or artifact: no line of it is recognised")


def _parse_binary(file: File) -> ParsedFile | None:
    kinds = [kind for kind in FORMATS if isinstance(kind, BinaryFormat)]
    with file.open() as (stream, size):
        for kind in kinds:
            try:
                if records := kind.parse(Bytes(stream, size)):
                    return ParsedFile(file, kind, [Entry(file.source, 0, record) for record in records])
            except DamagedFileError as error:
                raise ReadError(f"{file.source}: a damaged {kind.name} file: {error}") from error
    for kind in kinds:
        if re.search(kind.usual_name, file.name):
            reason = f"its start and its size ({size:,} bytes) fit no known release; it may be cut short"
            raise UnrecognisedError(f"{file.source}: a damaged {kind.name} file: {reason}")
    return None


@cache
def _log_parser() -> Router:
    return log_parser(catalogue.search)


def _refuse_non_text(file: File, start: str) -> None:
    if not start.strip() and len(start) < SIGNATURE_CHARACTERS:
        raise UnrecognisedError(f"{file.source}: the file is empty")
    if start.startswith(LFS_POINTER):
        raise UnrecognisedError(f"{file.source}: a Git LFS pointer, not the file itself; run `git lfs pull`")
    if len(_CONTROL.findall(start)) > max(len(start) // 50, 4):
        raise UnrecognisedError(f"{file.source}: binary, not text (for UTF-16 without a BOM, use --encoding utf-16-le)")


def _undecodable(file: File, text: str) -> Iterator[Finding]:
    if (first := text.find("\ufffd")) >= 0:
        message = "Bytes that are not text were replaced; --encoding names another encoding"
        where = Entry(file.source, text.count("\n", 0, first) + 1, None)
        yield Finding.of("undecodable-bytes", message, where, text.count("\ufffd"))


def _format_of(start: str, *, distinctive: bool) -> Format | None:
    candidates = (kind for kind in FORMATS if isinstance(kind, Format) and kind.distinctive == distinctive)
    return next((kind for kind in candidates if re.search(kind.signature, start)), None)


def _entries(file: File, file_format: Format, text: str) -> list[Entry[object]]:
    try:
        return [place(file.source, 1, record) for record in file_format.parse(text)]
    except DamagedFileError as error:
        raise ReadError(f"{file.source}: a damaged {file_format.name} file: {error}") from error


def _is_from_tidl(record: object) -> bool:
    if isinstance(record, Message):
        kind = catalogue.classify(record.text)
        return "TIDL" in record.text or bool(kind and not kind.generic)
    # A config file can begin like the option dump, and any file can name a folder.
    return marks_a_compile(record) or not isinstance(record, (Progress, SocFolder, Unreadable, Option))


def _kind_of_log(entries: list[Entry[object]]) -> LogKind | None:
    records = [entry.record for entry in entries]
    if not any(map(_is_from_tidl, records)):
        return None
    if any(isinstance(record, LAYER_TABLE_RECORDS) for record in records) and all(
        isinstance(record, (*LAYER_TABLE_RECORDS, Unreadable)) and record != LayerCount(0) for record in records
    ):
        return LogKind.LAYER_TABLE
    if any(map(marks_a_compile, records)):
        return LogKind.COMPILE
    only_messages = all(isinstance(record, (Message, SocFolder, Progress)) for record in records)
    return LogKind.MESSAGES if only_messages else LogKind.INFERENCE
