"""The builder of each table in the schema."""

from collections.abc import Callable, Iterable

from tidl_logparse.facts import Facts
from tidl_logparse.tables import file_rows, layer_rows, log_rows, model_rows
from tidl_logparse.tables.schema import Row

BUILDERS: dict[str, Callable[[Facts], Iterable[Row]]] = {
    builder.__name__: builder
    for builder in (
        layer_rows.layers,
        log_rows.passes,
        log_rows.memrecs,
        log_rows.buffer_segments,
        log_rows.io_tensors,
        log_rows.cycles,
        log_rows.options,
        log_rows.requests,
        log_rows.findings,
        file_rows.perfsim,
        file_rows.buffers,
        file_rows.param_errors,
        model_rows.nodes,
        model_rows.weights,
        model_rows.tensors,
    )
}
