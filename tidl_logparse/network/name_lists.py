"""The two 16-bit lists in their safe form, and as the text that tells TIDL."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from tidl_logparse.knowledge.layer_types import CONSTANT, CONVERTED_SUFFIX, ELTWISE, POOLING
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.widening import FIRST_WITH_BARRIERS, WideLayers, Widener, is_flexible, may_be_a_table

_UNLISTABLE = re.compile(r'[\s,"\x00-\x1f\x7f-\x9f\ufffd]')


def flaw_in_name(network: Network, layer: Layer) -> str | None:
    if not layer.name:
        return "no file gives its name; add layer_info.txt"
    if layer.name_may_be_cut:
        return "its name may be cut; add layer_info.txt"
    if _UNLISTABLE.search(layer.name):
        return "a list cannot hold its name"
    return "its name means another layer too" if network.named(layer.name) != [layer] else None


def list_name(network: Network, layer: Layer) -> str:
    """Before barriers, the model's name for an input or output is the documented one. With them, it can cause one."""
    release = network.release_number
    return (layer.name or "").removesuffix(CONVERTED_SUFFIX if release and release < FIRST_WITH_BARRIERS else "")


def members(network: Network, wide: WideLayers) -> list[Layer]:
    """What a safe output list names: the whole closure without its constants."""
    return [
        layer for layer in network.layers if layer in wide.outputs and layer.type != CONSTANT and not layer.is_barrier
    ]


def safe_names(network: Network, wide: WideLayers) -> tuple[str, ...]:
    names = (list_name(network, layer) for layer in members(network, wide) if not flaw_in_name(network, layer))
    return tuple(dict.fromkeys(names))


def lists_for(network: Network, wide: WideLayers) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The output list that names these tensors, and a weight list of the layers that the output list does not cover."""
    alone = wide.computing - wide.outputs - wide.reading
    return safe_names(network, wide), tuple(list_name(network, layer) for layer in network.layers if layer in alone)


def followers_by_reason(network: Network, followers: Collection[str], outputs: Collection[str]) -> dict[str, list[str]]:
    """Why each name that was not chosen stands in the output list."""
    wide = Widener(network).spread(layer for layer in network.layers if list_name(network, layer) in outputs)
    reasons = defaultdict(list)
    for layer in members(network, wide):
        if layer in wide.reading and layer.type == ELTWISE:
            reason = "An EltWise would truncate its 16-bit inputs"
        elif layer in wide.reading and (may_be_a_table(layer) or layer.type == POOLING or not is_flexible(layer)):
            reason = "The output must be as wide as the 16-bit input"
        else:
            reason = "The next layer needs all its inputs in 16 bits"
        if (name := list_name(network, layer)) in followers:
            reasons[reason].append(name)
    return reasons


def as_typed(names: Iterable[str]) -> str:
    """The last comma matters: without it, TIDL overlooks the last name when it places barriers."""
    return " ".join(f"{name}," for name in names)


def safe_list(widener: Widener, outputs: Iterable[Layer], weights: Sequence[Layer] = ()) -> str:
    """The output list that widens these layers, and has no harm that a longer list could avoid."""
    return as_typed(safe_names(widener.network, widener.safe(outputs, weights)))
