"""The first check: the model is the build's, layer by layer."""

from math import inf, isclose
from typing import NoReturn

import numpy as np

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.stored import Stored
from tidl_logparse.accuracy.verification.common import SAME_SCALE, known_cause, place
from tidl_logparse.accuracy.verification.options import check_kernels
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import BATCH_NORM, CONSTANT
from tidl_logparse.network.layer import Layer
from tidl_logparse.simulation.kernel import UNBOUNDED
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.kinds.weighted import Weighted
from tidl_logparse.simulation.model import Frame
from tidl_logparse.wording import dims, share

_BOUNDS = {"NoAct": UNBOUNDED, "RelU": (0, inf), "RelU6": (0, 6)}


def check_model(build: Build, frame: Frame) -> None:
    """Holds each layer's size, activation and weights against net.bin. That needs no calibration."""
    if build.options.is_asymmetric:
        check_kernels(build.simulator, build.quantiser)
    for simulated, layer in build.simulator.layers.items():
        if ruin := simulated.ruin(frame, build.options):
            _refuse_as_ruined(build, layer, ruin)
        if build.run.is_forecast:
            continue
        if reason := (
            _other_size(simulated, layer)
            or _other_activation(simulated, layer, build)
            or _other_weights(simulated, build)
        ):
            _refuse_the_model(build, layer, reason)
        if simulated.has_range and layer.bits in (8, 16) and not 1e-30 < (layer.scale or 0) < inf:
            _refuse_as_ruined(
                build, layer, f"Its values overflowed during calibration. {known_cause(build, simulated)}"
            )


def _other_size(simulated: SimulatedLayer, layer: Layer) -> str | None:
    sizes = simulated.part.model.shapes.get(simulated.tensor)
    if not (sizes and layer.out_shape.elements) or np.prod([size or 1 for size in sizes]) == layer.out_shape.elements:
        return None
    return f"the build's tensor is {dims(layer.out_shape.dims or ())}, and the model's is {dims(sizes)}"


def _other_activation(simulated: SimulatedLayer, layer: Layer, build: Build) -> str | None:
    if layer.is_table_activation:
        operator = layer.activation_traits.operator
        fits = operator is None or any(node.op_type == operator for node in simulated.part.nodes)
    elif simulated.is_exact or not layer.computes:
        fits = True
    elif layer.activation_name in _BOUNDS:
        fits = simulated.part.bounds == _BOUNDS[layer.activation_name]
    elif np.isinf(simulated.part.bounds[1]):
        # TIDL puts in a Clip of its own before slices, and before an asymmetric table.
        fits = bool(simulated.slices or (build.options.is_asymmetric and build.quantiser.table_bounds(simulated)))
    else:
        # Slices narrow the model's Clip to their own range.
        bounds = np.clip(layer.range, *simulated.part.bounds) if simulated.slices else simulated.part.bounds
        fits = np.allclose(bounds, layer.range, 0.02, 0.05)
    return None if fits else f"the build's activation is {layer.activation_name}, and the model has another"


def _other_weights(simulated: SimulatedLayer, build: Build) -> str | None:
    if not (isinstance(simulated, Weighted) and (stored := build.stored.get(simulated))):
        return None
    if stored.weights is None:
        return _other_weight_scale(simulated, stored, build)
    steps = stored.weights.astype(np.float32)
    wanted = simulated.linear.weights * stored.scales[:, None]
    if any(source.type == CONSTANT for source in build.simulator.layers[simulated].producers):
        # The order of the values in a constant layer depends on the SoC, the firmware and the side of the product.
        steps, wanted = np.sort(steps, None), np.sort(wanted, None)
    if stored.weights.dtype.kind == "f":
        differs = ~np.isclose(steps, wanted, 1e-3, 1e-5 * np.abs(wanted).max())
    else:
        # TIDL may clip the largest weights.
        differs = np.abs(steps - np.clip(wanted, steps.min(), steps.max())) > 0.6 + 1e-4 * np.abs(steps)
    return f"{share(differs.mean())} of the weights in net.bin are not the model's" if differs.any() else None


def _other_weight_scale(simulated: Weighted, stored: Stored, build: Build) -> str | None:
    """Without the weights themselves, their scale still tells their largest magnitude."""
    if build.is_float or not (built := float(stored.scales[0])) or simulated.described.type == BATCH_NORM:
        return None
    context = build.context_of(simulated)
    top = simulated.largest_weight(context)
    scales = simulated.weight_scale(top, context), simulated.unguarded_weight_scale(top, context)
    if any(isclose(scale, built, rel_tol=SAME_SCALE) for scale in scales):
        return None
    return f"net.bin has the weight scale {built:.4g}, and the model's weights give {scales[0]:.4g}"


def _refuse_as_ruined(build: Build, layer: Layer, reason: str) -> NoReturn:
    where = place(build.simulator, layer)
    raise CannotAnswerError(f"TIDL has ruined this build at {where}, so there is no figure. {reason}.")


def _refuse_the_model(build: Build, layer: Layer, reason: str) -> NoReturn:
    raise CannotAnswerError(
        f"{build.model.source} is not the model of this build. At {place(build.simulator, layer)}, {reason}. "
        "Give the file that was compiled. If this is that file, then TIDL has changed the layer."
    )
