"""What each run of TIDL's runtime printed. One program's own lines are always in order."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from tidl_grammars.console import Core
from tidl_grammars.console.io_tensors import IoTensor
from tidl_grammars.console.layer_trace import TensorTrace, TensorTraces
from tidl_grammars.console.memrecs import MemoryTotal, MemrecRows
from tidl_grammars.records import Entry
from tidl_logparse.knowledge.element_types import element_type
from tidl_logparse.log.allocations import Allocation

PassKind = Literal["search", "float", "fixed", "compiler", "inference"]

FINAL_FIRST: tuple[PassKind | None, ...] = ("fixed", "inference", None, "float")
"""Kinds of pass, from the one that best shows the finished network. The search's trials never do."""

_PRINTED_BY_A_RUN = {IoTensor, MemrecRows, TensorTraces}


@dataclass(eq=False)
class Execution:
    start: Entry[object]
    core: int | None = None
    io_tensors: list[Entry[IoTensor]] = field(default_factory=list)
    allocation: Allocation = field(default_factory=Allocation)
    traces: dict[int, TensorTrace] = field(default_factory=dict)
    """By data id, from the last frame."""
    pass_id: int | None = None
    pass_kind: PassKind | None = None
    subgraph: int | None = None

    def tensors(self) -> dict[int, IoTensor | TensorTrace]:
        return {**{entry.record.data_id: entry.record for entry in self.io_tensors}, **self.traces}

    @property
    def is_quantised(self) -> bool:
        """A float pass prints a scale of 1 throughout."""
        return any(tensor.scale != 1 for tensor in self.tensors().values())

    @property
    def is_all_float(self) -> bool:
        """True of a float pass, but also of a fixed one that converts at both ends."""
        return {element_type(tensor.element_type_id) for tensor in self.tensors().values()} == {"float32"}

    def take(self, entry: Entry[Any]) -> bool:
        """Add the entry, unless it begins another execution."""
        record = entry.record
        if isinstance(record, MemrecRows):
            return not self.traces and self.allocation.take(entry)
        if isinstance(record, TensorTraces):
            self.traces.update((trace.data_id, trace) for trace in record.tensors)
            return True
        first = self.io_tensors[0].record if self.io_tensors else None
        starts_again = first and (first.direction, first.data_id) == (record.direction, record.data_id)
        if self.allocation or self.traces or starts_again:
            return False
        self.io_tensors.append(entry)
        return True


def find_executions(entries: Iterable[Entry[Any]]) -> list[Execution]:
    executions: list[Execution] = []
    cores: dict[str, int] = {}
    for entry in entries:
        if (kind := type(entry.record)) in _PRINTED_BY_A_RUN:
            last, core = executions[-1] if executions else None, cores.get(entry.source)
            if not (last and (last.start.source, last.core) == (entry.source, core) and last.take(entry)):
                executions.append(Execution(entry, core))
                executions[-1].take(entry)
        elif kind is Core:
            cores[entry.source] = entry.record.number
        elif kind is MemoryTotal and executions:
            executions[-1].allocation.add_total(entry)
    return executions
