"""The rows of `layers`."""

from collections.abc import Iterator

from tidl_logparse.network.layer import Layer, Shape
from tidl_logparse.network.network import Network, total
from tidl_logparse.network.timing import Timing
from tidl_logparse.tables.schema import LAYERS, Row

_FIELDS = [column.name for column in LAYERS.columns if column.name in Layer.__annotations__]
"""The columns that a Layer holds under the same name."""
_AXES = [f"{side}_{axis}" for side in ("in", "out") for axis in Shape._fields]


def identify(layer: Layer) -> Row:
    """The columns that say which layer a row of any table is about."""
    return {
        "subgraph": layer.subgraph,
        "layer": layer.number,
        "layer_type": layer.type,
        "name": layer.name,
        "data_id": layer.data_id,
    }


def layer_rows(network: Network, timing: Timing | None = None) -> Iterator[Row]:
    """Each with every column. The network of one pass has no `timing`."""
    total_us = total(layer.est_time_us for layer in network.layers) if network.has_all_subgraphs else None
    measured = timing.measured.us if timing else {}
    rough = timing.rough.us if timing else {}
    for subgraph in network.subgraphs:
        for layer in subgraph.layers:
            cycles = network.measurements.layer_cycles.get(layer.key)
            yield {
                **{name: getattr(layer, name) for name in _FIELDS},
                **identify(layer),
                **dict(zip(_AXES, layer.in_shape + layer.out_shape, strict=True)),
                **dict(zip(("kernel_h", "kernel_w"), layer.kernel or (None, None), strict=True)),
                **dict(zip(("stride_h", "stride_w"), layer.stride or (None, None), strict=True)),
                "name_may_be_cut": None if layer.name is None else layer.name_may_be_cut,
                "step": subgraph.steps[layer],
                "live_bytes": subgraph.live_bytes.get(layer),
                "est_time_share": (layer.est_time_us or 0) / total_us if total_us else None,
                "est_peak_share": network.peak_share(layer, layer.est_cycles),
                "bound": layer.bound,
                "device_cycles": cycles,
                "device_time_us": measured.get(layer),
                "device_peak_share": network.peak_share(layer, cycles),
                "rough_time_us": rough.get(layer),
            }


def rows_by_layer(network: Network, timing: Timing | None = None) -> dict[Layer, Row]:
    return dict(zip(network.layers, layer_rows(network, timing), strict=True))
