"""What the checks have in common."""

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.simulator import Simulator
from tidl_logparse.network.layer import Layer
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.quantiser import Calibration, Quantiser

SAME_SCALE = 0.002
"""Two scales count as equal within this share."""


def known_cause(build: Build, simulated: SimulatedLayer) -> str:
    for earlier, layer in build.simulator.layers.items():
        if earlier.rewriting:
            return f"The likely cause is {place(build.simulator, layer)}: {earlier.rewriting}"
        if earlier is simulated:
            break
    if not build.simulator.layers[simulated].range_width:
        return "That tensor is all zeros in TIDL, so the build is ruined"
    return "Either this model was not the one compiled, or TIDL computes that layer wrongly and has ruined the build"


def first_clip_by_chance(quantiser: Quantiser, calibration: Calibration) -> SimulatedLayer | None:
    """A Clip ends at its bound or at twice that, by the last digit of its input's scale.

    Where that scale follows the calibrated biases, no replay has the same last digit as TIDL.
    """
    kernels = quantiser.quantise(calibration).kernels
    uncorrected = quantiser.quantise(Calibration(calibration.ranges)).kernels
    for simulated in kernels:
        context = quantiser.context(simulated, calibration, kernels)
        follows = any(kernels[source].scale != uncorrected[source].scale for source in simulated.inputs.values())
        if follows and not context.is_asymmetric and simulated.clip_scale(context):
            return simulated
    return None


def place(simulator: Simulator, layer: Layer) -> str:
    return f"layer {simulator.network.label(layer)} ({layer.name or layer.outline})"
