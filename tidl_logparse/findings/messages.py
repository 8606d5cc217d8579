"""A log's messages as findings: folded together, with their numbers explained, and in the order of blame."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from tidl_grammars.files import releases
from tidl_logparse.findings.structure import nodes_on_the_arm
from tidl_logparse.findings.verdict import Verdict, importers_complaints, judge_log
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Finding, Kind, Severity
from tidl_logparse.knowledge.socs import SOCS
from tidl_logparse.log.compile_log import CompileLog
from tidl_logparse.log.messages import KnownMessage
from tidl_logparse.network.facts import Facts

_LONGEST_MESSAGE = 600
_DECORATION = re.compile(r"^[*\s]+|[*\s]+$|^.*\[[=> ]*\] *\d+ %|^\[E:onnxruntime:[^]]*\] *")
_NUMBER = re.compile(r"-?\b(?:0x[0-9a-f]+|\d+)")
_OF_MANY_TEXTS = ("c7x-error", "node-error")
_SEVERITIES = ("error", "warning", "info")
_SIGNALS = {
    4: ("used an instruction that this processor lacks", "Use a processor with AVX, or set TIDL_RT_AVX_REF=0."),
    6: ("aborted", None),
    7: ("had a bus error, most likely because /dev/shm is full", "Start the container with --shm-size=4g."),
    8: ("had an arithmetic fault", None),
    9: ("was killed, usually for lack of memory", "Give the machine more memory, or make the input smaller."),
    11: ("had a segmentation fault", None),
    15: ("was told to stop", "Check for a time limit on the job."),
}
_EXITS = {
    126: ("is not executable", "Run chmod +x on the .out files in the tools folder."),
    127: ("is missing, or lacks a library", "Check the tools folder and LD_LIBRARY_PATH with `tidl-logparse doctor`."),
}
_ONNX_TYPES = {8: "string", 9: "bool", 10: "float16", 11: "double", 13: "uint64", 16: "bfloat16"}
_LAYERS = {"CONV": "Convolution", "POOL": "Pooling", "ELTWISE": "EltWise", "INNERPROD": "InnerProduct"}


def in_the_compile(facts: Facts) -> Iterator[Finding]:
    log = facts.log.compile if facts.log.compiles else facts.log.inference
    # With debug_level 1, the log prints each node's reason as a message too.
    told = {finding.kind.code for finding in nodes_on_the_arm(facts)}
    if told:
        told.add("node-rejected")
    yield from (finding for finding in of_log(log) if finding.severity == "error" or finding.kind.code not in told)


def in_the_inference(facts: Facts) -> list[Finding]:
    return _to_findings(facts.log.inference.messages, finished=False, failed=False) if facts.log.compiles else []


def of_log(log: CompileLog) -> list[Finding]:
    verdict = judge_log(log).verdict
    finished = log.has_all_verdicts or verdict is Verdict.COMPILED
    findings = _to_findings(log.messages, finished=finished, failed=verdict is Verdict.FAILED)
    return [*findings, *importers_complaints(log)]


def _to_findings(messages: Iterable[KnownMessage], *, finished: bool, failed: bool) -> list[Finding]:
    """One finding for each catalogued kind, and for each distinct text of the other kinds."""
    groups: dict[tuple[str, ...], list[KnownMessage]] = {}
    for message in messages:
        kind = message.kind
        by_text = kind.code in _OF_MANY_TEXTS or (
            kind.generic and kind.severity != "info" and kind.code != "runtime-error"
        )
        text = _NUMBER.sub("", message.entry.record.text[:_LONGEST_MESSAGE]) if by_text else ""
        groups.setdefault((kind.code, kind.severity, text), []).append(message)
    findings = []
    for group in groups.values():
        # onnxruntime logs an error and then raises it; the exception is what users know it by.
        shown = next((message for message in group if message.entry.record.raised), group[0])
        severity = _severity(shown.kind, finished=finished, failed=failed)
        if severity != "noise":
            entry = shown.entry
            text = entry.record.text
            kind = _decoded(_for_its_phase(shown), text)
            if kind.code == "python-exception" and entry.record.raised:
                kind = kind.adding(f"The traceback's last line gives the cause: {_tidy(text)}")
            findings.append(Finding(kind, severity, _tidy(text), entry.source, entry.line, len(group)))
    return findings


def _for_its_phase(message: KnownMessage) -> Kind:
    if not message.kind.by_phase:
        return message.kind
    phase = catalogue.read_toml("phases.toml")[message.phase]
    when = f"That happened {phase['during']}." if phase["during"] else ""
    return message.kind.adding(when, phase["next_step"])


def _severity(kind: Kind, *, finished: bool, failed: bool) -> Severity:
    if kind.effect == "suspect" and failed:
        return "error"
    if finished and not failed and kind.effect == "aborts":
        return "warning"
    return kind.when_finished if finished and kind.when_finished else kind.severity


def _tidy(text: str) -> str:
    text = " ".join(_DECORATION.sub("", " ".join(text[: 4 * _LONGEST_MESSAGE].split())).split())
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…"


def in_order_of_blame(findings: Iterable[Finding]) -> list[Finding]:
    """Errors first, and among them the most specific cause, into which the symptoms are folded."""

    def decides(finding: Finding) -> bool:
        return finding.severity == "error" or finding.kind.effect in ("pc_only", "arm_only")

    def rank(finding: Finding) -> tuple[int | bool, ...]:
        kind = finding.kind
        is_suspect = kind.effect == "suspect"
        return (
            _SEVERITIES.index(finding.severity),
            not decides(finding),
            kind.code != "mostly-on-arm",
            kind.code == "light-calibration",
            kind.symptom,
            is_suspect and kind.generic,
            kind.generic or kind.by_phase,
            is_suspect,
        )

    ordered = sorted(findings, key=rank)
    if not (ordered and decides(ordered[0])):
        return ordered
    cause, *rest = ordered

    def folded(symptom: Finding) -> Finding:
        """Its own advice is for when no cause is known, and would now mislead."""
        kind = replace(symptom.kind, fix=f"Correct the first cause, {cause.kind.code}.")
        if cause.kind.outside_tidl:
            kind = replace(kind, cause="This message follows from the first cause.")
        return replace(symptom, kind=kind, symptom_of=cause.kind.code)

    return [cause, *(folded(finding) if finding.kind.symptom else finding for finding in rest)]


def _wait_status(kind: Kind, found: re.Match[str]) -> Kind:
    """The shell reports a signal as an exit status above 128, and system() multiplies that by 256."""
    status = int(found[1])
    signal = status % 128 or status // 256 - 128
    by_default = (
        f"got signal {signal}" if signal > 0 else f"exited with status {status // 256} after an error of its own"
    )
    meaning, fix = _SIGNALS.get(signal) or _EXITS.get(status // 256) or (by_default, None)
    return replace(kind.adding(f"The status {status} means that the program {meaning}."), fix=fix or kind.fix)


def _stamps(kind: Kind, found: re.Match[str]) -> Kind:
    compiled, expected = (releases.describe_stamp(int(stamp, 16)) for stamp in found.groups())
    return replace(kind, cause=f"The network was compiled with {compiled}, and the board runs {expected}.")


def _io_sizes(kind: Kind, found: re.Match[str]) -> Kind:
    compiled, expected = (_with_io_size(int(size)) for size in found.groups())
    return kind.adding(f"This io.bin was compiled with {compiled}. The board runs {expected}.")


def _with_io_size(size: int) -> str:
    socs_by_releases: dict[str, list[str]] = {}
    for soc in SOCS:
        if releases.with_io_size(size, cores := (soc.built_for_cores,)):
            socs_by_releases.setdefault(releases.describe_io_size(size, cores), []).append(soc.names[0])
    texts = (
        text if len(names) == len(SOCS) else f"{text} for {' or '.join(names)}"
        for text, names in socs_by_releases.items()
    )
    return ", or ".join(texts) or releases.describe_io_size(size)


def _error_name(kind: Kind, found: re.Match[str]) -> Kind:
    group = found[1]
    fault = found[2].replace("_", " ").lower()
    where = "the network" if group == "COMMON" else f"a layer of the type {_LAYERS.get(group, group.capitalize())}"
    return kind.adding(f"By its name, the error concerns {where}: {fault}.")


def _element_type(kind: Kind, found: re.Match[str]) -> Kind:
    name = _ONNX_TYPES.get(int(found[1]))
    return kind.adding(f"The type {found[1]} is {name}.") if name else kind


_DECODERS: dict[str, Callable[[Kind, re.Match[str]], Kind]] = {
    r"(?:returned error:|failed with return code -) *([0-9]{1,5})\b": _wait_status,
    r"Network version - 0x([0-9A-Fa-f]{8}), Expected version - 0x([0-9A-Fa-f]{8})": _stamps,
    r"Config file size \(([0-9]{1,9}) bytes\) does not match size of \w+ \(([0-9]{1,9}) bytes": _io_sizes,
    r"Error type TIDL_ERROR_(?!COMMON_INVALID_NET|QUANTIZATION)([A-Z0-9]+)_(\w{1,80})": _error_name,
    r"ONNX RT data type : ([0-9]{1,9})": _element_type,
}


def _decoded(kind: Kind, text: str) -> Kind:
    """With what the numbers and names inside the message say."""
    for pattern, decode in _DECODERS.items():
        if found := re.search(pattern, text):
            return decode(kind, found)
    return kind
