"""Which tensor of the float build is which of the fixed-point build.

Their data ids differ as soon as TIDL inserts or fuses a layer in one of them, so only names can tell.
"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from tidl_logparse.accuracy.dumps import Dump
from tidl_logparse.accuracy.tensor_errors import NotComparableError
from tidl_logparse.errors import ReadError
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network, as_in_table
from tidl_logparse.run import read

NOT_IN_FLOAT = "the float build has no tensor of this name"

_FLOAT_FILES = ("*layer_info.txt", "*netLog.txt", "*tidl_net*.bin", "*tidl_net*.bin.xz")
_FLOAT_FOLDERS = (".", "..", "../tempDir", "../artifacts/tempDir")


def float_network_near(folder: Path) -> Network | None:
    """From the files in the folder of float dumps, or in its parent, unless they show a fixed-point build."""
    for near in _FLOAT_FOLDERS:
        if paths := [path for pattern in _FLOAT_FILES for path in sorted((folder.resolve() / near).glob(pattern))]:
            try:
                network = read(*paths).network
            except ReadError:
                continue
            return network if network.tensor_bits in (None, 32) else None
    return None


def twin_finder(
    fixed: Network, exact: Network | None, float_dumps: dict[int | None, list[Dump]]
) -> Callable[[Layer], Layer]:
    """A function from a fixed-point layer to its float twin. It raises NotComparableError rather than guess."""
    if exact and _is_named(fixed) and _is_named(exact) and _explains(exact, float_dumps):
        return _by_name(fixed, exact)
    same_ids = _explains(fixed, float_dumps) and not any(layer.is_barrier for layer in fixed.layers)

    def by_id(layer: Layer) -> Layer:
        if same_ids:
            return layer
        if not _is_named(fixed):
            raise NotComparableError("the two builds number their tensors differently; add this build's layer_info.txt")
        raise NotComparableError(
            "the two builds number their tensors differently; give the float build's layer_info.txt with --float-run"
        )

    return by_id


def _is_named(network: Network) -> bool:
    return bool(network.layers) and all(layer.name for layer in network.layers if not layer.is_output)


def _explains(network: Network, dumps: dict[int | None, list[Dump]]) -> bool:
    """Whether each dump has the id and the size of a layer, and the ids end where the network's do."""
    fitted = {layer for layer in network.layers for dump in dumps.get(layer.data_id, ()) if dump.fits(layer)}
    dumped = {dump.subgraph for found in dumps.values() for dump in found}
    all_fit = all(
        any(
            data_id in subgraph.by_data_id and dump.fits(subgraph.by_data_id[data_id or 0])
            for subgraph in network.subgraphs
        )
        for data_id, found in dumps.items()
        for dump in found
    )
    subgraphs = (
        subgraph
        for subgraph in network.subgraphs
        if subgraph.by_data_id and (subgraph.number in dumped or None in dumped)
    )
    return all_fit and all(subgraph.by_data_id[max(subgraph.by_data_id)] in fitted for subgraph in subgraphs)


def _by_name(fixed: Network, exact: Network) -> Callable[[Layer], Layer]:
    is_cut = any(layer.name_may_be_cut for layer in fixed.layers + exact.layers)

    def key(layer: Layer) -> tuple[int, str]:
        return layer.subgraph, as_in_table(layer.name or "") if is_cut else layer.name or ""

    twins = {key(layer): layer for layer in exact.layers if not layer.is_output}
    counts = [Counter(key(layer) for layer in side.layers if not layer.is_output) for side in (fixed, exact)]

    def by_name(layer: Layer) -> Layer:
        if key(layer) not in twins:
            raise NotComparableError("a barrier that TIDL inserted for a list" if layer.is_barrier else NOT_IN_FLOAT)
        if any(count[key(layer)] > 1 for count in counts):
            raise NotComparableError("several tensors have this name; add both builds' layer_info.txt")
        return twins[key(layer)]

    return by_name
