"""Faults in a network's structure."""

from collections.abc import Iterator

from tidl_logparse.findings import Finding, finding
from tidl_logparse.network.layer import Layer, Subgraph
from tidl_logparse.wording import listed


def structural_faults(subgraph: Subgraph) -> Iterator[Finding]:
    broken = _broken_links(subgraph)
    if broken:
        links = listed((f"layer {layer.layer} reads {data_id}" for layer, data_id in broken), 5)
        yield _fault("broken-link", f"No earlier layer produces the tensor that {links}", [it for it, _ in broken])
    if not subgraph.complete:
        return  # the reader of a tensor may be among the missing rows
    read = {data_id for layer in subgraph.layers for data_id in layer.inputs or ()}
    has_outputs = any(layer.is_output for layer in subgraph.layers)
    unread = [
        it for it in subgraph.layers if it.data_id is not None and it.data_id not in read and not it.further_outputs
    ]
    for what, layers in (
        ("Nothing reads the input", [it for it in unread if it.role == "input"]),
        ("Nothing reads the result of", [it for it in unread if it.role != "input" and has_outputs]),
        ("Nothing feeds the output", [it for it in subgraph.layers if it.is_output and not it.inputs]),
    ):
        if layers:
            yield _fault("unconnected", f"{what} {listed((f'layer {it.layer}' for it in layers), 5)}", layers)


def _broken_links(subgraph: Subgraph) -> list[tuple[Layer, int]]:
    anywhere = subgraph.producers()
    produced: set[int | None] = set()
    unprinted = 0
    broken = []
    for layer in subgraph.layers:
        for data_id in layer.inputs or ():
            if data_id not in produced and unprinted and data_id not in anywhere:
                unprinted -= 1
                produced.add(data_id)
            if data_id not in produced:
                broken.append((layer, data_id))
        produced.add(layer.data_id)
        unprinted += layer.further_outputs
    return broken


def _fault(code: str, message: str, layers: list[Layer]) -> Finding:
    return finding(code, message, layers[0].source, layers[0].line, len(layers))
