"""The rules that find what makes a network slow. knowledge/advice.toml has the text of each."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, log2

from tidl_logparse import wording
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.option_names import OUTPUT_LIST
from tidl_logparse.knowledge.socs import FULL_CLOCK_MHZ, GAINS_OF_8_BITS
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.rough_time import DDR_BYTES_PER_TRANSFER, has_weights_in_ddr, rough_time_us
from tidl_logparse.network.timing import Basis, Times
from tidl_logparse.run import Run

_SET_UP_US = 6
_LEAST_TINY_SHARE = 0.25
"""Every network has some tiny layers."""
_MOVERS = {
    **dict.fromkeys(("Transpose", "Reshape", "Flatten"), "move reshaping to the model's end"),
    **dict.fromkeys(("Slice", "Crop"), "let a convolution make each part, in place of cutting a tensor"),
    "Pad": "put padding into the convolution",
    "ShuffleChannel": "use ordinary convolutions, which need no shuffle",
}
"""The layers that only move data, each with its cure. A Concat has none that would keep the model."""


@dataclass(frozen=True)
class Hit:
    layers: list[Layer]
    """Empty for a cost that lies outside the layers."""
    savings_us: Mapping[Layer, float] = field(default_factory=dict)
    """What each layer could save at best, if that can be estimated."""
    words: Mapping[str, object] = field(default_factory=dict)
    """For the braces in the rule's text."""


Rule = Callable[[Run, Times], Hit | None]


def _hit(layers: Iterable[Layer], **words: object) -> Hit | None:
    concerned = list(layers)
    return Hit(concerned, {}, words) if concerned else None


def _only_moves(layer: Layer) -> bool:
    return types.short_name(layer.type or "") in _MOVERS


def weights_in_ddr(run: Run, times: Times) -> Hit | None:
    network = run.network
    soc = run.network.target.soc
    layers = [layer for layer in network.layers if has_weights_in_ddr(layer, soc, network.computing_bits(layer))]
    if not layers:
        return None
    savings_us = {}
    for layer in layers:
        normal_us = rough_time_us(layer, network, network.computing_bits(layer), weights_on_chip=True)
        if normal_us and times.us:
            savings_us[layer] = max(times.us[layer] - normal_us * FULL_CLOCK_MHZ / times.clock_mhz, 0)
    room_kb = (network.target.room_bytes or 0) // 1024
    has_wide_weights = any(network.computing_bits(layer) == 16 for layer in layers)
    first = "Compile in 8 bits, which halves the weights. " if has_wide_weights else ""
    too_large = sum((network.weight_bytes_of(layer) or 0) > 1024 * (room_kb or inf) for layer in layers)
    cure = "Free on-chip memory with a smaller input, or with fewer channels in these layers."
    if too_large:
        cure = f"The weights of {wording.counted(too_large, 'layer')} alone exceed the chip, and need fewer channels."
    groups = (_pace(run, times, what, group) for what, group in _by_stride(layers).items())
    words = {"room": f"{room_kb:,} KB" if room_kb else "share", "cure": first + cure, "pace": "".join(groups)}
    return Hit(layers, savings_us, words)


def _by_stride(layers: Sequence[Layer]) -> dict[str, list[Layer]]:
    """By a few words. With their weights in DDR, strided layers are several times as slow as the others."""
    strided = [layer for layer in layers if max(layer.stride, default=1) > 1]
    others = [layer for layer in layers if layer not in strided]
    kinds = {"strided layer": strided, "other layer" if strided else "layer": others}
    return {wording.counted(len(group), kind): group for kind, group in kinds.items() if group}


def _pace(run: Run, times: Times, what: str, layers: list[Layer]) -> str:
    shares = [floor_us(run, layer, times.clock_mhz) / times.us[layer] for layer in layers if times.us.get(layer)]
    if times.basis is Basis.ROUGH or not any(shares):
        return ""
    span = " to ".join(dict.fromkeys(f"{100 * share:.0f}" for share in (min(shares), max(shares))))
    time_us = sum(times.us[layer] for layer in layers)
    return f" For {what}, that is {wording.duration(time_us)} at {span} % of the peak rate."


def floor_us(run: Run, layer: Layer, clock_mhz: float, *, in_8_bits: bool = False) -> float:
    """The time of a layer's true MACs at the peak rate; 0 where that is not known."""
    network = run.network
    cycles = network.cycles_at_peak(layer, 8 if in_8_bits else network.computing_bits(layer))
    return cycles / (network.target.cores_used or 1) / clock_mhz


def all_16_bit(run: Run, times: Times) -> Hit | None:
    if not (run.network.is_16_bit_throughout and run.network.layers):
        return None
    layers = [layer for layer in run.network.layers if layer.computes]
    least, most = GAINS_OF_8_BITS
    gains = f"{least} to {most} times as fast"
    if not times.us:
        return Hit(layers, {}, {"gains": gains})
    savings_us = {
        layer: max(min(time_us * (1 - 1 / most), time_us - floor_us(run, layer, times.clock_mhz, in_8_bits=True)), 0)
        for layer in layers
        if (time_us := times.us.get(layer))
    }
    at_best = wording.duration(times.summed_us - sum(savings_us.values()))
    return Hit(layers, savings_us, {"gains": f"{gains}, so this network would take {at_best} at best"})


def feature_maps_in_ddr(run: Run, times: Times) -> Hit | None:
    network = run.network
    options = run.settings
    # A network's inputs and outputs always lie in DDR.
    spilled = {
        layer
        for layer in network.layers
        if layer.computes and layer.memory_space == "DDR" and not any(reader.is_output for reader in layer.readers)
    }
    spilled_bytes = {layer: layer.out_bytes or layer.out_shape.elements or 0 for layer in spilled}
    moved = {layer: sum(spilled_bytes.get(maker, 0) for maker in (layer, *layer.producers)) for layer in network.layers}
    waiting = [layer for layer in network.layers if moved[layer] and layer.bound in (None, "transfer")]
    if not waiting:
        return None
    savings_us = {}
    if (soc := network.target.soc) and times.us:
        bytes_per_us = soc.ddr_mts * DDR_BYTES_PER_TRANSFER
        savings_us = {layer: _wait_us(layer, times.us[layer], moved[layer] / bytes_per_us) for layer in waiting}
    # TIDL can work in stripes through a run of layers without a branch.
    has_a_run = any(
        len(layer.readers) == 1 and layer.readers[0] in spilled and all(map(_can_be_tiled, (layer, *layer.readers)))
        for layer in spilled
    )
    is_excluded = options.is_on("high_resolution_optimization") or (
        options.text(OUTPUT_LIST).strip() and not network.is_16_bit_throughout
    )
    first = "Compile with 'advanced_options:high_resolution_optimization': 1, which works through them in stripes. "
    return Hit(waiting, savings_us, {"first": first if has_a_run and not is_excluded else ""})


def _can_be_tiled(layer: Layer) -> bool:
    return layer.type != types.CONCAT and not _only_moves(layer)


def _wait_us(layer: Layer, time_us: float, transfer_us: float) -> float:
    if layer.cost and layer.cost.transfer_cycles:
        return time_us * (1 - (layer.cost.compute_cycles or 0) / layer.cost.transfer_cycles)
    # Without the perf-sim CSV the computing is not known, and is taken to need half of the time at least.
    return min(transfer_us, time_us / 2)


def narrow_convolutions(run: Run, _: Times) -> Hit | None:
    network = run.network
    width = round((network.target.peak_macs_per_cycle or 0) ** 0.5) // (2 if network.is_16_bit_throughout else 1)
    dense = (layer for layer in network.layers if layer.type == types.CONVOLUTION and not layer.is_depthwise)
    narrow = (layer for layer in dense if 0 < 4 * (layer.out_shape.c or 0) // (layer.groups or 1) < width)
    return _hit(narrow, width=width)


def depthwise(run: Run, _: Times) -> Hit | None:
    layers = [layer for layer in run.network.layers if layer.is_depthwise]
    others = ", besides those whose weights stay in DDR" if any(layer.weights_in_ddr for layer in layers) else ""
    return _hit((layer for layer in layers if not layer.weights_in_ddr), others=others)


def many_tiny_layers(_: Run, times: Times) -> Hit | None:
    """A convolution that takes far less than the usual set-up shows that this set-up does not hold here."""
    if any(0 < time < _SET_UP_US * 0.75 for layer, time in times.us.items() if layer.type == types.CONVOLUTION):
        return None
    tiny = {layer: time for layer, time in times.us.items() if layer.computes and 0 < time < 2 * _SET_UP_US}
    return _hit(tiny) if sum(tiny.values()) > _LEAST_TINY_SHARE * times.summed_us else None


def data_movement(run: Run, _: Times) -> Hit | None:
    layers = list(filter(_only_moves, run.network.layers))
    counts = Counter(types.short_name(layer.type or "") for layer in layers).most_common()
    cures = "; ".join(dict.fromkeys(_MOVERS[name] for name, _ in counts))
    return _hit(layers, types=wording.listed(f"{count} {name}" for name, count in counts), cures=cures)


def slow_resize(run: Run, _: Times) -> Hit | None:
    def is_slow(layer: Layer) -> bool:
        before, after = layer.in_shape, layer.out_shape
        if not (before.h and before.w and after.h and after.w):
            return False
        ratio = after.h / before.h
        return ratio != after.w / before.w or ratio > 4 or not log2(ratio).is_integer()

    return _hit(layer for layer in run.network.layers if layer.type == types.RESIZE and is_slow(layer))


def transposed_convolution(run: Run, _: Times) -> Hit | None:
    return _hit(layer for layer in run.network.layers if layer.type == types.DECONVOLUTION)


def float_input(run: Run, times: Times) -> Hit | None:
    # Later subgraphs get floats from the Arm's nodes, whatever the application feeds in.
    inputs = (layer for layer in run.network.layers if layer.is_input and not layer.subgraph)
    layers = [reader for layer in inputs if layer.element_type == "float32" for reader in layer.readers]
    if not layers or run.network.tensor_bits == 32:
        return None
    return Hit(layers, {layer: 0.75 * times.us.get(layer, 0) for layer in layers})


def conversion_on_arm(run: Run, _: Times) -> Hit | None:
    """Only a runtime converts; with the stand-alone importer, the application's own code does."""
    asked = run.settings.number("add_data_convert_ops")
    inputs = [layer for layer in run.network.layers if layer.is_input]
    unconverted = any(reader.type != types.DATA_CONVERT for layer in inputs for reader in layer.readers)
    on_arm = {
        "inputs": asked in (0, 2) or (asked is None and unconverted and run.partition.runtime_nodes),
        "outputs": asked in (0, 1),
    }
    ends = [end for end, is_on_arm in on_arm.items() if is_on_arm]
    return Hit([], {}, {"ends": " and ".join(ends)}) if ends else None


def idle_cores(run: Run, _: Times) -> Hit | None:
    cores = min((soc.cores for soc in run.network.target.socs), default=1)
    if cores == 1 or (run.network.target.cores_used or 1) > 1:
        return None
    return _hit((layer for layer in run.network.layers if layer.computes), cores=cores)


def extra_subgraphs(run: Run, _: Times) -> Hit | None:
    count = run.network.subgraph_count or 0
    return Hit([], {}, {"count": count}) if count > 1 else None


RULES: dict[str, Rule] = {
    rule.__name__.replace("_", "-"): rule
    for rule in (
        weights_in_ddr, all_16_bit, feature_maps_in_ddr, narrow_convolutions, depthwise, many_tiny_layers,
        data_movement, slow_resize, transposed_convolution, float_input, conversion_on_arm, idle_cores, extra_subgraphs,
    )
}  # fmt: skip
