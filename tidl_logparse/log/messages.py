"""What a message means depends on where it stands: its phase, and what the log goes on to show."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from tidl_grammars.console.banners import CALIBRATION_MARKS, Banner, Mark
from tidl_grammars.console.messages import Message
from tidl_grammars.console.offload import Offload
from tidl_grammars.records import Entry
from tidl_logparse.inputs.parsed_file import marks_a_compile
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Kind
from tidl_logparse.log.milestones import Milestones

_PHASE_AFTER = {
    **dict.fromkeys((Mark.WRAPPER_STARTED, Mark.COMPILE_STARTED), "setup"),
    **dict.fromkeys((Mark.IMPORTER_STARTED, Mark.PARSING, Mark.BACKBONE), "parsing"),
    **dict.fromkeys((Mark.PARSED, Mark.OPTIMIZATION, Mark.FLOAT_FRAME), "optimisation"),
    **dict.fromkeys((Mark.QUANTIZATION, Mark.FIXED_FRAME, *CALIBRATION_MARKS), "calibration"),
    **dict.fromkeys((Mark.CALIBRATED, Mark.COMPILER_COMMAND, Mark.PLANNING, Mark.COMPILER_TRACES), "planning"),
    Mark.WRAPPER_DONE: "inference",
}
_PHASE_OF_A_PROGRAM = {Mark.RUNTIME: "inference", Mark.SHUTDOWN: "shutdown"}
_CALIBRATING = {Mark.ITERATION, Mark.ITERATION_DONE, Mark.FIXED_FRAME}


@dataclass(frozen=True)
class KnownMessage:
    entry: Entry[Message]
    kind: Kind
    phase: str
    """A key of knowledge/phases.toml."""


def known_messages(log: Milestones) -> list[KnownMessage]:
    """The log's messages, without those that mean nothing where they stand."""

    @cache
    def kind_of(message: Message) -> Kind | None:
        kind = catalogue.classify(message.text)
        if message.raised and (kind is None or kind.severity != "error" or kind.code == "unknown-error"):
            return catalogue.kinds()["python-exception"]
        return kind

    codes = {None, *(kind.code for entry in log.all(Message) if (kind := kind_of(entry.record)))}
    messages = [
        KnownMessage(entry, kind, phase)
        for entry, phase in _phases(log)
        if (kind := kind_of(entry.record)) and kind.severity != "noise" and kind.requires in codes
    ]
    superseded = _superseded(log, messages) | _of_an_earlier_program(log, messages)
    parsed = max((entry.line for entry in log.marked(Mark.PARSED)), default=0)
    return [_of_one_node(message, log, parsed) for message in messages if id(message.entry) not in superseded]


def _phases(log: Milestones) -> Iterator[tuple[Entry[Message], str]]:
    phase, phase_after = "setup" if log.has_start else "unknown", _PHASE_AFTER
    if log.is_an_inference:
        phase, phase_after = "inference", _PHASE_OF_A_PROGRAM
    last_verdict = log.verdicts[-1] if log.has_all_verdicts else None
    entries: list[Entry[Any]] = log.entries if log.all(Message) else []
    for entry in entries:
        if (kind := type(entry.record)) is Message:
            yield entry, phase
        elif kind is Banner:
            phase = phase_after.get(entry.record.mark, phase)
        elif kind is Offload and entry.record.preliminary:
            phase = "parsing"
        elif entry is last_verdict:
            phase = "end"


def _of_one_node(message: KnownMessage, log: Milestones, parsed_at_line: int) -> KnownMessage:
    """While TIDL parses, it leaves a node that it cannot take on the Arm. Later it has no such way out."""
    kind = message.kind
    text = message.entry.record.text
    if message.phase == "shutdown" and kind.sure == "family":
        return replace(message, kind=catalogue.kinds()["error-at-shutdown"])
    goes_on = message.phase == "parsing" and message.entry.line < parsed_at_line
    if kind.code in ("importer-error", "importer-unwinding") and goes_on and not ("FATAL" in text or "Abort" in text):
        return replace(message, kind=catalogue.kinds()["node-error"])
    if kind.effect != "arm":
        return message
    # Older runtimes partition the model without banners, and print the reasons without a prefix.
    is_late = "UNSUPPORTED" in text and message.phase in ("optimisation", "calibration", "planning", "end")
    if is_late or ("ERROR" in text and not goes_on and not log.has_all_verdicts):
        fatal = replace(kind, severity="error", effect="fatal")
        return replace(message, kind=fatal.adding("Here TIDL could not leave the node on the Arm and go on."))
    return replace(message, kind=kind.adding("The Arm runs that part of the model."))


def _of_an_earlier_program(log: Milestones, messages: list[KnownMessage]) -> set[int]:
    """Such as a notice of pip's, above a compile that went well."""
    first = next((entry.line for entry in log.entries if marks_a_compile(entry.record)), 0)
    earlier = [message for message in messages if message.entry.line < first and log.has_all_verdicts]
    return _with_code(earlier, "unknown-error")


def _superseded(log: Milestones, messages: list[KnownMessage]) -> set[int]:
    """The float import has no memory plan yet, and an early partitioning may be of only a part of the model."""
    heads_found = any(entry.record.number for entry in log.marked(Mark.BACKBONE)[-1:])
    harmless = _with_code(messages, "detector-heads-not-found") if heads_found else set()
    unplanned = _with_code(messages, "no-memory-plan")
    return (harmless | _unplanned_before_calibration(log, unplanned)) if unplanned else harmless


def _unplanned_before_calibration(log: Milestones, unplanned: set[int]) -> set[int]:
    verdicts = {id(entry) for entry in log.verdicts}
    in_float_import = False
    harmless: set[int] = set()
    before_calibration: set[int] = set()
    for entry in log.entries:
        mark = entry.record.mark if isinstance(entry.record, Banner) else None
        if id(entry) in unplanned and in_float_import:
            harmless.add(id(entry))
        elif id(entry) in unplanned:
            before_calibration.add(id(entry))
        elif id(entry) in verdicts:
            before_calibration.clear()
        elif mark in _CALIBRATING and log.marked(Mark.PLANNED):
            harmless |= before_calibration
        if mark in _PHASE_AFTER:
            in_float_import = mark is Mark.FLOAT_FRAME
    return harmless


def _with_code(messages: list[KnownMessage], code: str) -> set[int]:
    return {id(message.entry) for message in messages if message.kind.code == code}
