"""What each run of TIDL's runtime printed. One program's own lines are always in order."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tidl_grammars.console.io_tensors import IoTensor
from tidl_grammars.console.layer_trace import TensorTrace, TensorTraces
from tidl_grammars.console.memrecs import MemoryTotal, MemrecRows
from tidl_grammars.records import Entry
from tidl_logparse.diagnosis.allocations import Allocation
from tidl_logparse.knowledge import element_types


@dataclass(eq=False)
class Execution:
    start: Entry[object]
    io_tensors: list[Entry[IoTensor]] = field(default_factory=list)
    allocation: Allocation = field(default_factory=Allocation)
    traces: dict[int, TensorTrace] = field(default_factory=dict)
    """By data id, from the last frame."""

    def tensors(self) -> dict[int, IoTensor | TensorTrace]:
        return {**{entry.record.data_id: entry.record for entry in self.io_tensors}, **self.traces}

    @property
    def is_quantised(self) -> bool:
        """A float pass prints a scale of 1 throughout."""
        return any(tensor.scale != 1 for tensor in self.tensors().values())

    @property
    def is_all_float(self) -> bool:
        """True of a float pass, but also of a fixed one that converts at both ends."""
        types = {element_types.by_number(tensor.element_type_id) for tensor in self.tensors().values()}
        return types == {"float32"}

    def take(self, entry: Entry[Any]) -> bool:
        """Add the entry, unless it begins another execution."""
        record = entry.record
        if isinstance(record, MemrecRows):
            return not self.traces and self.allocation.take(entry)
        if isinstance(record, TensorTraces):
            self.traces.update((trace.data_id, trace) for trace in record.tensors)
            return True
        key = (record.direction, record.data_id)
        if (
            self.allocation
            or self.traces
            or any((it.record.direction, it.record.data_id) == key for it in self.io_tensors[:1])
        ):
            return False
        self.io_tensors.append(entry)
        return True


def find_executions(entries: Iterable[Entry[Any]]) -> list[Execution]:
    executions: list[Execution] = []
    for entry in entries:
        if isinstance(entry.record, (IoTensor, MemrecRows, TensorTraces)):
            if not (executions and executions[-1].start.source == entry.source and executions[-1].take(entry)):
                executions.append(Execution(entry))
                executions[-1].take(entry)
        elif isinstance(entry.record, MemoryTotal) and executions:
            executions[-1].allocation.add_total(entry)
    return executions
