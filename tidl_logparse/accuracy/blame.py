"""What each error of fixed point does to the outputs, measured by making that error alone in a float network."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from tidl_logparse.accuracy.list_search import SIMULATION, Benefit
from tidl_logparse.accuracy.simulator import Simulator
from tidl_logparse.knowledge.layer_types import WITH_WEIGHTS
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.widening import WideLayers
from tidl_logparse.simulation.calibration import Progress
from tidl_logparse.simulation.kernel import Kernel
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.kinds.weighted import Weighted
from tidl_logparse.simulation.model import Array, Frame
from tidl_logparse.simulation.network import SimulatedNetwork
from tidl_logparse.wording import share

_MIN_FRAMES, _MAX_FRAMES = 2, 8
_VALUES_PER_PROBE = 8 * 3 * 224 * 224


class Fault(Enum):
    ROUNDING = auto()
    CLIPPING = auto()
    ARITHMETIC = auto()
    """Rounded weights and biases, and the multipliers that bring inputs to a common scale."""


class Error(NamedTuple):
    layer: SimulatedLayer
    fault: Fault


def probe_count(frame: Frame) -> int:
    """How many frames to measure on. A large frame holds many values, so few such frames are needed."""
    values = sum(tensor.size for tensor in frame.values())
    return int(np.clip(_VALUES_PER_PROBE // values, _MIN_FRAMES, _MAX_FRAMES))


def blame(
    exact: SimulatedNetwork,
    fixed: SimulatedNetwork,
    measure: Callable[[SimulatedNetwork], float],
    faults: Sequence[Fault],
    min_share: float,
    progress: Progress,
) -> dict[Error, float]:
    """Each error's noise by the `measure`, beyond the noise that the `exact` network has too.

    The errors are halved again and again. A run of them that makes less than `min_share` of the noise is not split,
    and its errors share its noise.
    """

    def noise_of(errors: Sequence[Error]) -> float:
        by_layer = defaultdict(set)
        for layer, fault in errors:
            by_layer[layer].add(fault)
        faulty = {layer: _with_faults(layer, exact, fixed, its_faults) for layer, its_faults in by_layer.items()}
        return max(measure(replace(exact, kernels={**exact.kernels, **faulty})) - in_float, 0)

    def split(errors: Sequence[Error], noise: float) -> Iterator[tuple[Error, float]]:
        if len(errors) == 1 or noise <= min_noise:
            yield from ((error, noise / len(errors)) for error in errors)
            return
        progress(f"measuring the errors from {errors[0].layer.tensor} on")
        middle = len(errors) // 2
        for half in (errors[:middle], errors[middle:]):
            yield from split(half, noise_of(half))

    in_float = measure(exact)
    layers = [layer for layer in fixed.kernels if not layer.is_exact]
    # By fault first, since one fault is often harmless throughout.
    groups = [
        [Error(layer, fault) for layer in layers if fault is not Fault.ARITHMETIC or layer.inputs] for fault in faults
    ]
    noises = [noise_of(group) for group in groups]
    min_noise = min_share * sum(noises)
    return {error: noise for group, whole in zip(groups, noises, strict=True) for error, noise in split(group, whole)}


def _with_faults(
    layer: SimulatedLayer, exact: SimulatedNetwork, fixed: SimulatedNetwork, faults: Collection[Fault]
) -> Kernel:
    """A kernel that works on real values, and has only these faults of the fixed-point one."""
    kernel = fixed.kernels[layer]
    scale = np.float32(kernel.scale)
    input_scales = [np.float32(fixed.kernels[source].scale) for source in layer.inputs.values()]

    def compute(*inputs: Array) -> Array:
        if Fault.ARITHMETIC in faults:
            steps = kernel.unrounded(list(map(np.multiply, inputs, input_scales))) + np.float32(kernel.offset - 0.5)
        else:
            steps = exact.kernels[layer].unrounded(inputs) * scale
        if Fault.ROUNDING in faults:
            steps = np.rint(steps)
        if Fault.CLIPPING in faults:
            return np.asarray(kernel.saturated(steps) / scale)
        return np.asarray(np.clip(steps / scale, *layer.part.bounds))

    return Kernel(compute)


def benefits_of(noises: Mapping[Error, float], simulator: Simulator, wide: WideLayers) -> list[Benefit]:
    """The noise that each layer's 16-bit output or 16-bit weights would remove, beside those that are `wide`."""
    amounts: defaultdict[tuple[Layer, str], float] = defaultdict(float)
    for (simulated, fault), noise in noises.items():
        layer = simulator.owners[simulated]
        is_of_weights = fault is Fault.ARITHMETIC and isinstance(simulated, Weighted) and layer.type in WITH_WEIGHTS
        if layer not in wide.outputs:
            # A layer that computes in 16 bits already makes its error by cutting its output to 8.
            amounts[layer, "weights" if is_of_weights and layer not in wide.computing else "output"] += noise
    whole = sum(amounts.values()) or 1
    found = []
    for (layer, widens), noise in amounts.items():
        what = "weights make" if widens == "weights" else "tensor makes"
        found.append(Benefit(layer, noise, SIMULATION, f"its 8-bit {what} {share(noise / whole)} of the noise", widens))
    return found
