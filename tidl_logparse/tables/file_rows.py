"""The rows of the tables that mirror one of the network compiler's files."""

from collections.abc import Iterator

from tidl_grammars.files.bufinfo import LayerBuffers
from tidl_grammars.files.param_debug import ParamError
from tidl_grammars.files.perfsim import LayerCost
from tidl_logparse.facts import Facts
from tidl_logparse.tables.log_rows import place
from tidl_logparse.tables.schema import Row


def _records(facts: Facts, kind: type[object]) -> Iterator[Row]:
    for number, parts in facts.parts.items():
        for entry in parts.all(kind):
            yield {"subgraph": number, **vars(entry.record), **place(entry)}


def perfsim(facts: Facts) -> Iterator[Row]:
    return _records(facts, LayerCost)


def param_errors(facts: Facts) -> Iterator[Row]:
    return _records(facts, ParamError)


def buffers(facts: Facts) -> Iterator[Row]:
    return ({**row, **vars(buffer)} for row in _records(facts, LayerBuffers) for buffer in row["buffers"])
