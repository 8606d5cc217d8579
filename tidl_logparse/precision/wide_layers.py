"""Asked against got: why each 16-bit layer is so, and what an ignored name may have meant."""

from tidl_logparse.knowledge.layer_types import CONVERTED_SUFFIX
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.requests import Request
from tidl_logparse.precision.widening import Plan, Rules
from tidl_logparse.run import Run
from tidl_logparse.wording import nearest


def meant_by(request: Request, run: Run) -> list[str]:
    """For an ignored name, the real names that it may have meant."""
    if request.status != "ignored":
        return []
    names = [layer.name.removesuffix(CONVERTED_SUFFIX) for layer in run.network.layers if layer.name]
    # The deny lists take the names of nodes, and users give those here too.
    nodes = (node.in_model for node in run.partition.nodes if node.name == request.name)
    return [name for node in nodes if node for name in node.outputs if name in names] or nearest(request.name, names)


def asked_for(run: Run, widens: str) -> list[Layer]:
    """The layers that one of the run's own lists names."""
    return [request.layer for request in run.listed_names if request.layer and request.widens == widens]


def requested_plan(run: Run) -> Plan:
    """The closure of the run's own lists, and of what TIDL's search chose."""
    searched = [layer for layer in run.network.layers if layer.chosen_by_search]
    return Rules(run.network).spread(asked_for(run, "output") + searched, asked_for(run, "weights"))


def wide_layers(run: Run) -> dict[Layer, str]:
    """The layers with a 16-bit output or 16-bit weights, each with the reason."""
    network = run.network
    wide = [layer for layer in network.layers if network.is_16_bit(layer)]
    if not wide or network.is_16_bit_throughout:
        return dict.fromkeys(wide, "whole network")
    outputs, weights = asked_for(run, "output"), asked_for(run, "weights")
    spread = requested_plan(run).computing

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
