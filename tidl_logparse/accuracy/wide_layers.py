"""Which layers are 16-bit or would be, why they are, and what an ignored name may have meant."""

from typing import TYPE_CHECKING

from tidl_logparse.knowledge.layer_types import CONVERTED_SUFFIX
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.requests import Request, asked_for
from tidl_logparse.network.widening import Names, Widener, closure_of_requests
from tidl_logparse.run import Run, RunOrPath, as_run, rows_for
from tidl_logparse.wording import nearest

if TYPE_CHECKING:
    import pandas as pd


def widen(run: RunOrPath, names: Names, weights: Names = ()) -> "pd.DataFrame":
    """The rows of `run.layers` whose output an output list (`names`) and a weight list make 16-bit in an 8-bit build.

    Raises ValueError, with the nearest names, for a name that TIDL would ignore.
    """
    run = as_run(run)
    return rows_for(run, Widener(run.network).apply(names, weights).outputs)


def meant_by(request: Request, run: Run) -> list[str]:
    """For an ignored name, the real names that it may have meant."""
    if request.status != "ignored":
        return []
    names = [layer.name.removesuffix(CONVERTED_SUFFIX) for layer in run.network.layers if layer.name]
    # The deny lists take the names of nodes, and users give those here too.
    nodes = (node.in_model for node in run.partition.nodes if node.name == request.name)
    return [name for node in nodes if node for name in node.outputs if name in names] or nearest(request.name, names)


def wide_layers(run: Run) -> dict[Layer, str]:
    """The layers with a 16-bit output or 16-bit weights, each with the reason."""
    network = run.network
    wide = [layer for layer in network.layers if network.is_16_bit(layer)]
    if not wide or network.is_16_bit_throughout:
        return dict.fromkeys(wide, "whole network")
    outputs, weights = asked_for(run.listed_names, "output"), asked_for(run.listed_names, "weights")
    spread = closure_of_requests(network, run.listed_names).computing

    def reason(layer: Layer) -> str:
        if layer in outputs or (layer in weights and layer.bits != 16):
            return "asked for"
        if layer.is_barrier:
            return "a barrier that TIDL put in"
        if layer.chosen_by_search:
            return "chosen by the search"
        reads_wide = layer.bits != 16 and any(producer.bits == 16 for producer in layer.producers)
        return "widened by a neighbour" if layer in spread or reads_wide else "not in the files"

    return {layer: reason(layer) for layer in wide}
