"""Findings about a network's structure."""

from collections.abc import Iterator

from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.network.subgraph import Subgraph
from tidl_logparse.wording import listed


def check_structure(subgraph: Subgraph) -> Iterator[Finding]:
    if broken := subgraph.broken_links:
        links = listed(f"layer {layer.number} reads data id {data_id}" for layer, data_id in broken)
        yield Finding.of("broken-link", f"No earlier layer produces a tensor: {links}", broken[0][0], len(broken))
    unconnected = subgraph.unconnected()
    for what, roles in (
        ("Nothing reads the input at", ["input"]),
        ("Nothing reads the result of", ["intermediate", "constant"]),
        ("Nothing feeds the output at", ["output"]),
    ):
        if layers := [layer for layer in unconnected if layer.role in roles]:
            numbers = listed(layer.number for layer in layers)
            yield Finding.of("unconnected", f"{what} layer {numbers}", layers[0], len(layers))
