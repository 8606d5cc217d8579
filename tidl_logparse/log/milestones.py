"""How far one compile got: its entries, its banners and its verdicts."""

from dataclasses import dataclass, field
from typing import Any

from tidl_grammars.console.banners import CALIBRATION_MARKS, Banner, Mark, ModelCheck
from tidl_grammars.console.layer_table import LayerCount
from tidl_grammars.console.messages import Message
from tidl_grammars.console.offload import Offload
from tidl_grammars.console.setup import SocFolder
from tidl_grammars.records import Entry, Option, R
from tidl_logparse.inputs.parsed_file import marks_a_compile
from tidl_logparse.knowledge import catalogue

_STARTS = frozenset({Mark.COMPILE_STARTED, Mark.IMPORTER_STARTED, Mark.WRAPPER_STARTED})
# Only the importer's own lines count as work: a child's output can stand above the start.
_WORK = CALIBRATION_MARKS | {Mark.OPTIMIZATION, Mark.FLOAT_FRAME, Mark.FIXED_FRAME, Mark.WRAPPER_DONE}
_PARSING = frozenset({Mark.IMPORTER_STARTED, Mark.BACKBONE})
_NAME_A_SUBGRAPH = frozenset({Mark.OPTIMIZATION, Mark.QUANTIZATION, Mark.CALIBRATION_COMMAND, Mark.COMPILER_COMMAND})


@dataclass
class Milestones:
    """The entries of one compile, in the log's order. An inference log is one with no marks."""

    entries: list[Entry[object]] = field(default_factory=list)
    banners: dict[Mark, list[Entry[Banner]]] = field(default_factory=dict)
    verdicts: list[Entry[ModelCheck]] = field(default_factory=list)
    """TIDL's final word on each subgraph."""
    has_start: bool = False
    _by_type: dict[type, list[Entry[Any]]] = field(default_factory=dict)
    _in_float_import: bool = False
    _has_crashed: bool = False
    _named_subgraphs: set[int] = field(default_factory=set)
    """TFLite names a subgraph after one of its tensors, so only the count of the names means anything."""

    def all(self, kind: type[R]) -> list[Entry[R]]:
        return self._by_type.get(kind, [])

    def marked(self, mark: Mark) -> list[Entry[Banner]]:
        return self.banners.get(mark, [])

    @property
    def is_a_compile(self) -> bool:
        return any(marks_a_compile(entry.record) for entry in self.entries)

    @property
    def is_an_inference(self) -> bool:
        if self.is_a_compile:
            return False
        raised = (entry.record.text for entry in self.all(Message) if entry.record.raised)
        if any("TIDLExecutionProvider" in text for text in raised):
            return True
        return any(not isinstance(entry.record, (Message, SocFolder)) for entry in self.entries)

    @property
    def offload(self) -> Entry[Offload] | None:
        """The last count of subgraphs. Earlier ones are rough, or are of a part of the model such as a loop's body."""
        return next((entry for entry in reversed(self.all(Offload)) if entry.record.subgraphs is not None), None)

    @property
    def expected_verdicts(self) -> int:
        announced = self.offload.record.subgraphs if self.offload else None
        return max(announced or 1, len(self._named_subgraphs))

    @property
    def has_all_verdicts(self) -> bool:
        """TVM's closing line stands for the verdicts that a paste has lost."""
        return bool(self.verdicts) and (
            len(self.verdicts) >= self.expected_verdicts or Mark.ALL_IMPORTED in self.banners
        )

    def add(self, entry: Entry[Any]) -> None:
        record = entry.record
        self.entries.append(entry)
        self._by_type.setdefault(type(record), []).append(entry)
        if isinstance(record, Banner):
            self._follow(record)
            self.banners.setdefault(record.mark, []).append(entry)
        elif isinstance(record, ModelCheck) and not (record.boxed and self._in_float_import):
            self.verdicts.append(entry)
        elif isinstance(record, Message) and self.banners and not self._has_crashed:
            kind = catalogue.classify(record.text)
            self._has_crashed = record.raised or (kind is not None and kind.code == "crash")
        if not self.has_start:
            self.has_start = _is_a_start(record)

    def _follow(self, banner: Banner) -> None:
        if banner.mark in (Mark.FLOAT_FRAME, Mark.FIXED_FRAME):
            if not self.marked(Mark.FIXED_FRAME):
                self.verdicts.clear()  # a box before calibration, whose own frame line was cut off
            self._in_float_import = banner.mark is Mark.FLOAT_FRAME
        elif banner.mark in _NAME_A_SUBGRAPH and banner.number is not None:
            self._named_subgraphs.add(banner.number)

    def is_over_before(self, record: object, *, closing_follows: bool) -> bool:
        """TVM tells the number of its subgraphs only in its closing line."""
        mark = record.mark if isinstance(record, Banner) else None
        if self._has_crashed and (_is_a_start(record) or mark is Mark.BACKBONE):
            return True
        if _is_a_start(record):
            # One compile may partition its model twice, but it opens only once, and before it parses.
            opens = mark in (Mark.COMPILE_STARTED, Mark.WRAPPER_STARTED) or isinstance(record, Option)
            reopens = opens and (bool(self.all(Offload)) or not _PARSING.isdisjoint(self.banners))
            return reopens or bool(self.verdicts) or mark in self.banners or not _WORK.isdisjoint(self.banners)
        if self.verdicts and (
            mark in (*CALIBRATION_MARKS, Mark.BACKBONE) or isinstance(record, (LayerCount, ModelCheck))
        ):
            is_whole = self.has_all_verdicts and Mark.PLANNED in self.banners and not closing_follows
            return is_whole or Mark.ALL_IMPORTED in self.banners
        return False


def _is_a_start(record: object) -> bool:
    if isinstance(record, Banner):
        return record.mark in _STARTS
    if isinstance(record, Offload):
        return record.preliminary
    return isinstance(record, Option) and record.name == "tidl_tensor_bits"
