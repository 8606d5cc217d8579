"""The rows of `layers`."""

from collections.abc import Iterator

from tidl_grammars.files.search_results import Impact, Selection
from tidl_logparse.facts import Facts
from tidl_logparse.knowledge import layer_types
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.knowledge.socs import SLOWDOWN_AT_16_BITS
from tidl_logparse.network.layer import Layer, Subgraph
from tidl_logparse.network.lifetimes import live_bytes, steps
from tidl_logparse.network.requests import as_in_table
from tidl_logparse.tables.schema import Row


def layers(facts: Facts) -> Iterator[Row]:
    costs = [layer.cost for subgraph in facts.subgraphs for layer in subgraph.layers]
    total_us = sum(cost.est_time_us for cost in costs if cost) if all(costs) and facts.has_all_subgraphs else 0
    peak, all_16_bit = peak_macs_per_cycle(facts), facts.settings.number("DATATYPE") == 1
    for subgraph in facts.subgraphs:
        producers = subgraph.producers()
        searched = _search_results(facts, subgraph)
        for layer, row in zip(subgraph.layers, printed_layers(subgraph, facts.assumed_bits), strict=True):
            ideal_cycles = _cycles_at_peak(layer, producers, peak, all_16_bit)
            cycles = facts.measurements.medians.get((subgraph.number, layer.layer))
            joined = _from_graph_file(layer) | _estimated(layer, total_us, ideal_cycles) | searched.get(layer, {})
            yield row | joined | {
                "device_cycles": cycles,
                "device_time_us": None if cycles is None else cycles / facts.clock_mhz,
                "device_peak_share": ideal_cycles / cycles if ideal_cycles and cycles else None,
            }  # fmt: skip


def printed_layers(subgraph: Subgraph, assumed_bits: int | None) -> Iterator[Row]:
    """The columns that a console log can fill."""
    step, alive = steps(subgraph), live_bytes(subgraph, assumed_bits)
    for layer in subgraph.layers:
        yield {
            "subgraph": subgraph.number,
            "layer": layer.layer,
            "layer_type": layer.layer_type,
            "name": layer.name,
            "name_may_be_cut": None if layer.name is None else layer.name_may_be_cut,
            "data_id": layer.data_id,
            "inputs": layer.inputs,
            **{f"in_{axis}": size for axis, size in layer.in_shape._asdict().items()},
            **{f"out_{axis}": size for axis, size in layer.out_shape._asdict().items()},
            "macs": layer.macs,
            "step": step[layer],
            "element_type": layer.element_type,
            "scale": layer.scale,
            "zero_point": layer.zero_point,
            "out_bytes": layer.out_bytes(assumed_bits),
            "live_bytes": alive.get(layer),
            "memory_space": layer.memory_space,
            "source": layer.source,
            "line": layer.line,
        }


def peak_macs_per_cycle(facts: Facts) -> int | None:
    """Of one core, in 8 bits."""
    width = facts.settings.number("MATPANELSIZE")
    return width**2 if width else next((soc.macs_per_cycle for soc in facts.settings.socs), None)


def _from_graph_file(layer: Layer) -> Row:
    row: Row = {}
    if window := (layer.node or layer.cost) if layer.layer_type in layer_types.WITH_KERNEL else None:
        row |= dict(zip(("kernel_h", "kernel_w"), window.kernel, strict=False))
        row |= dict(zip(("stride_h", "stride_w"), window.stride, strict=False))
        row["groups"] = window.groups if layer.layer_type != layer_types.POOLING else None
    if node := layer.node:
        row |= {"weight_bits": layer.weight_bits, "activation": node.activation, "pooling": node.pooling}
        # A range of (0, 0) was never collected.
        if any(node.float_range):
            row |= dict(zip(("range_min", "range_max"), node.float_range, strict=False))
    return row


def _estimated(layer: Layer, total_us: float, ideal_cycles: float | None) -> Row:
    if (cost := layer.cost) is None:
        return {}
    compute, transfer = cost.compute_cycles, cost.transfer_cycles
    has_bound = compute is not None and transfer is not None and compute + transfer > 0
    return {
        "est_time_us": cost.est_time_us,
        "est_time_share": cost.est_time_us / total_us if total_us else None,
        "est_peak_share": ideal_cycles / cost.est_cycles if ideal_cycles and cost.est_cycles else None,
        "bound": ("transfer" if (transfer or 0) > (compute or 0) else "compute") if has_bound else None,
        "ddr_read_bytes": cost.ddr_read_bytes,
        "ddr_write_bytes": cost.ddr_write_bytes,
    }


def _cycles_at_peak(layer: Layer, producers: dict[int, Layer], peak: int | None, all_16_bit: bool) -> float | None:
    """The matrix unit works at the widest of a layer's inputs, weights and output."""
    if not (peak and layer.macs and layer.layer_type in layer_types.TRUE_MACS):
        return None
    tensors = [layer, *(producers[it] for it in layer.inputs or () if it in producers)]
    widths = [bits for bits in (layer.weight_bits, *(bits_of(it.element_type) for it in tensors)) if bits]
    # A mixed build calls itself 8-bit, so only the graph file can show that a layer is.
    bits = max(widths) if layer.node and widths else 16 if all_16_bit else None
    return layer.macs / peak * (SLOWDOWN_AT_16_BITS if bits == 16 else 1) if bits in (8, 16) else None


def _search_results(facts: Facts, subgraph: Subgraph) -> dict[Layer, Row]:
    parts = facts.parts.get(subgraph.number)
    impacts = {entry.record.data_id: entry.record.factor for entry in parts.all(Impact)} if parts else {}
    selections = parts.all(Selection) if parts else []
    chosen = {it for name in selections[-1].record.names for it in (name, as_in_table(name))} if selections else None
    return {
        layer: {
            "impact_factor": impacts.get(data_id),
            "chosen_by_search": None if chosen is None else layer.name in chosen,
        }
        for data_id, layer in subgraph.producers().items()
    }
