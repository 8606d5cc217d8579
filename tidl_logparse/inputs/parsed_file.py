"""One file, recognised by its content and parsed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache

from tidl_grammars.cleaning import plain_lines
from tidl_grammars.console import Core, log_parser, parse_log
from tidl_grammars.console.banners import Banner, Mark, ModelCheck
from tidl_grammars.console.cycles import CycleHeader, CycleRows, CycleSum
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
from tidl_grammars.records import Entry, Option, Unreadable, place, select
from tidl_logparse.errors import ReadError
from tidl_logparse.inputs.file import LFS_POINTER, File
from tidl_logparse.inputs.notebook import outputs_of_notebook
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Finding

SIGNATURE_CHARACTERS = 1 << 15
LAYER_TABLE_RECORDS = (LayerCount, LayerRows, MacTotal)

_BINARY_HEAD_BYTES = 12
_EARLY_LINES = 40
_LOG_NAME = re.compile(r"(?i)(^[^.]+|\.(log(\.\d+)?|txt|out|err)|perf\.csv)$")
_NOTEBOOK = re.compile(r'\s*\{\s*"(?:cells|nbformat|metadata)"')
_REFUSAL_OF_A_LAYER = re.compile(r"ERROR: \[TIDL_\w+Layer\]|is not supp?orted now|is NOT supported for \w+ Operator")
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
        return record.mark not in (Mark.RUNTIME, Mark.SHUTDOWN, Mark.FRAME)
    if isinstance(record, Offload):
        return record.compiling
    if isinstance(record, Option):
        return record.name == "tidl_tensor_bits"
    if isinstance(record, Message):
        return bool(_REFUSAL_OF_A_LAYER.search(record.text))
    return isinstance(record, (ModelCheck, Segment, *LAYER_TABLE_RECORDS))


def may_be_a_log(file: File) -> bool:
    return bool(_LOG_NAME.search(file.name))


def parse_file(
    file: File, encoding: str, *, as_log: bool = True, any_error: bool = False, most: int | None = None
) -> ParsedFile:
    """Parse a file, or its first `most` bytes.

    `as_log` allows the console grammars. With `any_error`, an error of any program, or TIDL's name, makes a log.
    """
    if b"\0" in file.read(_BINARY_HEAD_BYTES) and (binary := _parse_binary(file)):
        return binary
    text = file.text(encoding, most)
    _refuse_non_text(file, text[:SIGNATURE_CHARACTERS])
    if _NOTEBOOK.match(text):
        text = outputs_of_notebook(file.source, text)
    findings = list(_undecodable(file, text))
    parsed = _parse_text(file, plain_lines(text), as_log=as_log, any_error=any_error)
    if most is None and _stops_inside_a_value(parsed, text := parsed.text or plain_lines(text)):
        parsed, finding = _without_a_cut_number(parsed, text)
        findings.append(finding)
    return replace(parsed, findings=tuple(findings))


def _parse_text(file: File, text: str, *, as_log: bool, any_error: bool) -> ParsedFile:
    start = text[:SIGNATURE_CHARACTERS]
    if file_format := _format_of(start, distinctive=True):
        return ParsedFile(file, file_format, _entries(file, file_format, text))
    log, entries = parse_log(_log_parser(), file.source, text) if as_log else ("", [])
    kind = _kind_of_log(entries)
    # Of a cycle table that a spreadsheet saved, the grammars of a log find the header or the rows, but not both.
    found = {type(entry.record) for entry in entries} - {CycleSum, Unreadable}
    may_be_a_sheet = kind is None or found in (set(), {CycleHeader}, {CycleRows})
    if may_be_a_sheet and (file_format := _format_of(start, distinctive=False)):
        return ParsedFile(file, file_format, _entries(file, file_format, text))
    if kind:
        return ParsedFile(file, kind, entries, log)
    if any_error and ("TIDL" in text or any(_is_an_error(entry.record) for entry in select(entries, Message))):
        return ParsedFile(file, LogKind.MESSAGES, entries, log)
    raise UnrecognisedError(f"{file.source}: not a TIDL log or artifact: no line of it is recognised")


def early_error(file: File, encoding: str) -> Entry[Message] | None:
    """The first error of any program, if it comes before that program can have done any work."""
    try:
        entries = parse_file(file, encoding, any_error=True, most=SIGNATURE_CHARACTERS).entries
    except ReadError:
        return None
    errors = (entry for entry in select(entries, Message) if _is_an_error(entry.record))
    return next((entry for entry in errors if entry.line <= _EARLY_LINES), None)


def _is_an_error(message: Message) -> bool:
    kind = catalogue.classify(message.text)
    return message.raised or (kind is not None and kind.severity == "error")


def _stops_inside_a_value(parsed: ParsedFile, text: str) -> bool:
    """Whether the last line has no line end, and one more digit there would change what is read."""
    if not re.fullmatch(r"[\w./:+-]", text[-1:]):
        return False
    tail = text[-SIGNATURE_CHARACTERS:] if isinstance(parsed.kind, LogKind) else text
    try:
        as_it_is = [entry.record for entry in _entries(parsed.file, parsed.kind, tail)]
        with_a_digit = [entry.record for entry in _entries(parsed.file, parsed.kind, tail + "1")]
    except ReadError:
        return True
    ends_in_a_message = bool(as_it_is) and isinstance(as_it_is[-1], Message)
    if ends_in_a_message and not text[-1].isdigit():
        return False
    return as_it_is != with_a_digit


def _without_a_cut_number(parsed: ParsedFile, text: str) -> tuple[ParsedFile, Finding]:
    """A name or a message is worth more, even if it is cut, than nothing."""
    before, _, line = text.rpartition("\n")
    entries = parsed.entries
    if re.search(r"\d[.,]?$", line) and not (isinstance(parsed.kind, LogKind) and catalogue.classify(line)):
        with suppress(ReadError):
            entries = _entries(parsed.file, parsed.kind, before + "\n")
    fate = "may be cut short" if entries is parsed.entries else "may be cut short, and is left out"
    message = f"The last line of {parsed.file.name} has no line end, so it {fate}: '{line.strip()[-60:]}'"
    finding = Finding.of("last-line-cut", message, Entry(parsed.file.source, text.count("\n") + 1, None))
    return replace(parsed, entries=entries), finding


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


def _entries(file: File, file_format: FileKind, text: str) -> list[Entry[object]]:
    if not isinstance(file_format, Format):
        return parse_log(_log_parser(), file.source, text)[1]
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
    records = [entry.record for entry in entries if type(entry.record) is not Core]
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
