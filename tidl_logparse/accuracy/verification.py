"""Decides whether a figure may be given. Each check raises CannotAnswerError, and names the first layer that fails it.

Where the simulation is wrong, it is wrong by tens of decibels. So the model must be the build's, layer by layer; the
build's own ranges must bear out a replay of its calibration; and a new compile may hold only what is known to work.
"""

from math import inf, isclose, isfinite
from typing import NoReturn

import numpy as np

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.simulator import Compile, Simulator
from tidl_logparse.accuracy.stored import Stored
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import BATCH_NORM, CONSTANT, ELTWISE, LAYER_NORM
from tidl_logparse.network.harms import harms
from tidl_logparse.network.layer import Layer, Range
from tidl_logparse.network.name_lists import safe_list
from tidl_logparse.network.proven import unproven
from tidl_logparse.network.widening import WideLayers
from tidl_logparse.simulation.description import CompileOptions
from tidl_logparse.simulation.kernel import UNBOUNDED
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.kinds.weighted import InnerProduct, Weighted
from tidl_logparse.simulation.model import Frame
from tidl_logparse.simulation.quantiser import Calibration, Quantiser, range_of
from tidl_logparse.wording import dims, share, span

_SAME_SCALE = 0.02
_SAME_RANGE, _MAX_DEVIATION, _MAX_ROUGH_DEVIATION = 0.01, 0.5, 0.85
"""As shares of the wider of two ranges. Noise alone took builds to 0.35, in networks that keep under 2 dB."""
_MAX_JUMP, _MAX_GROWTH = 0.15, 3
"""Noise grows from layer to layer, but a fault comes at once. So the earlier deviations limit each later one."""
_MAX_BIAS_SHARE, _MAX_CORRECTIONS = 0.025, 3
"""A calibrated bias may differ from the replay's by this share of the tensor's range, and by so many corrections."""
_BOUNDS = {"NoAct": UNBOUNDED, "RelU": (0, inf), "RelU6": (0, 6)}


def check_model(build: Build, frame: Frame) -> None:
    """Holds each layer's size, activation and weights against net.bin. That needs no calibration."""
    if build.options.is_asymmetric:
        _check_kernels(build.simulator, build.quantiser)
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
                build, layer, f"Its values overflowed during calibration. {_known_cause(build, simulated)}"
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
        fits = np.allclose(simulated.part.bounds, layer.range, 0.02, 0.05)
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
    if any(isclose(scale, built, rel_tol=_SAME_SCALE) for scale in scales):
        return None
    return f"net.bin has the weight scale {built:.4g}, and the model's weights give {scales[0]:.4g}"


def check_options(build: Build, options: CompileOptions, wide: WideLayers) -> None:
    """Refuses a compile that TIDL is known to ruin, that no build has shown to work, or that we cannot follow."""
    simulator = build.simulator_for(options)
    if options.is_asymmetric and not build.run.network.can_be_asymmetric:
        raise CannotAnswerError("The asymmetric style needs release 9.1 or later, and an SoC other than TDA4VM.")
    if options.is_asymmetric and not build.can_be_asymmetric:
        raise CannotAnswerError(
            "The asymmetric style depends on c7x_firmware_version. This build is for an old firmware, and no file says "
            "which. Add the compile's log."
        )
    for harm in harms(simulator.network, wide, options.kernel_style):
        if harm.is_ruinous:
            safe = safe_list(simulator.widener, wide.outputs | {harm.layer})
            cure = "" if harm.code == "16bit-by-channel" else f" The safe form of the output list is {safe!r}."
            raise CannotAnswerError(f"TIDL ruins such a build, so there is no figure. {harm.message}.{cure}")
    if build.run.is_forecast or wide is not build.wide or options.kernel_style != build.options.kernel_style:
        for combination in unproven(simulator.network, wide, options.kernel_style):
            raise CannotAnswerError(
                f"There is no figure, because no recorded build of TIDL shows that this works: {combination}. "
                "Compile with these options, and then give that build."
            )
    if options.is_asymmetric != build.options.is_asymmetric and (what := _restyled(build, options)):
        raise CannotAnswerError(
            f"There is no figure, because in the other style TIDL makes other layers around {what}. "
            "Compile in that style first, and then give that build."
        )
    _check_kernels(simulator, simulator.quantiser(options, wide))


def _restyled(build: Build, options: CompileOptions) -> str | None:
    """What keeps us from foretelling these options, which change the style."""
    layers = build.simulator.layers
    if (options.outputs or options.weights) and any(layer.type == LAYER_NORM for layer in layers.values()):
        return "a LayerNorm, and a list would widen other layers too"
    products = [simulated for simulated in layers if isinstance(simulated, InnerProduct)]
    if build.options.is_asymmetric:
        has_merged_biases = any(product.is_a_matmul and product.linear.has_bias for product in products)
        return "a MatMul or a LayerNorm" if has_merged_biases else None
    is_folded_wrongly = any(_follows_a_layer_norm(layers[product]) for product in products if not product.is_a_matmul)
    return "a LayerNorm, and folds its gain wrongly into the Gemm behind it" if is_folded_wrongly else None


def _follows_a_layer_norm(layer: Layer) -> bool:
    """Its gain and its offset are two layers in between."""
    source = layer.producers[0]
    while source.type == ELTWISE and source.producers[-1].type == CONSTANT:
        source = source.producers[0]
    return source.type == LAYER_NORM


def _check_kernels(simulator: Simulator, quantiser: Quantiser) -> None:
    for simulated, layer in simulator.layers.items():
        if simulated in quantiser.handing_over and isinstance(simulated, Weighted):
            raise CannotAnswerError(
                f"TIDL ruins such a build at {_place(simulator, layer)}, so there is no figure. Without a DataConvert "
                "behind it, that output has asymmetric weights and a symmetric kernel. Set add_data_convert_ops to 3."
            )
        if unknown := simulated.unknown(quantiser.widths[simulated], quantiser.options):
            raise CannotAnswerError(
                f"There is no figure, because the simulation cannot follow {_place(simulator, layer)}: {unknown}. "
                "Measure this build with --traces."
            )


def are_the_builds_frames(build: Build, replay: Calibration) -> bool:
    """Whether the replay began as the compile did. The first two ranges hang on little but the frames."""
    return all(deviation <= _SAME_RANGE for deviation in list(_deviations(build, replay).values())[:2])


def check_replay(build: Build, replay: Calibration, *, has_own_frames: bool) -> None:
    """net.bin holds the range that TIDL's own fixed-point pass saw in each tensor, and the biases that it corrected."""
    deviations, so_far = _deviations(build, replay), 0.0
    for simulated, layer in build.simulator.layers.items():
        limit = min(_MAX_JUMP + _MAX_GROWTH * so_far, _MAX_DEVIATION) if has_own_frames else _MAX_ROUGH_DEVIATION
        so_far = max(so_far, deviations.get(simulated, 0))
        if not deviations.get(simulated, 0) <= limit:
            replayed = range_of(simulated, replay.ranges)
            seen = f"TIDL's calibration saw {span(*layer.range)} there, and our replay gives {span(*replayed)}"
            frames = "" if has_own_frames else " If the frames are unlike the compile's, give those with --calibration."
            raise CannotAnswerError(
                f"The build and the simulation disagree from {_place(build.simulator, layer)} on, so there is no "
                f"figure. {seen}. {_known_cause(build, simulated)}.{frames}"
            )
        if reason := _other_bias(simulated, layer, build, replay):
            raise CannotAnswerError(
                f"The build and the model disagree at {_place(build.simulator, layer)}, so there is no figure: "
                f"{reason}. {_known_cause(build, simulated)}."
            )


def _deviations(build: Build, replay: Calibration) -> dict[SimulatedLayer, float]:
    """For the tensors whose range calibration decides."""
    return {
        simulated: _deviation(layer.range, range_of(simulated, replay.ranges))
        for simulated, layer in build.simulator.layers.items()
        if simulated in replay.ranges and not simulated.is_exact and not all(map(isfinite, simulated.part.bounds))
    }


def _deviation(built: Range, replayed: Range) -> float:
    """Every format holds zero, so an end counts only where it lies beyond zero."""
    ends = np.array([(min(low, 0), max(high, 0)) for low, high in (built, replayed)])
    return float(np.abs(ends[0] - ends[1]).max() / (np.ptp(ends, axis=1).max() or 1))


def _other_bias(simulated: SimulatedLayer, layer: Layer, build: Build, replay: Calibration) -> str | None:
    stored = build.stored.get(simulated)
    if not (stored and stored.bias is not None and isinstance(simulated, Weighted)):
        return None
    own, replayed = simulated.linear.bias, replay.biases.get(simulated, simulated.linear.bias)
    correction = min(np.abs(bias - own).max() for bias in (replayed, stored.bias))
    allowed = stored.bias_steps + _MAX_BIAS_SHARE * max(map(abs, layer.range)) + _MAX_CORRECTIONS * correction
    differences = np.abs(stored.bias - replayed)
    return (
        f"a bias in net.bin differs from the model's by {differences.max():.3g}"
        if (differences > allowed).any()
        else None
    )


def with_a_scale(built: Compile) -> list[SimulatedLayer]:
    layers = built.simulator.layers.items()
    return [simulated for simulated, layer in layers if layer.computes and built.network.kernels[simulated].format]


def check_rules(built: Compile) -> None:
    """Where our rules choose another format than the build has, we do not know how TIDL computes that layer."""
    for simulated in with_a_scale(built):
        own, chosen = built.network.kernels[simulated].format, simulated.choose_format(built.context(simulated))
        assert own
        has_its_limits = np.allclose(chosen.limits, own.limits, 0, 2 ** (own.bits - 7))
        if not (has_its_limits and isclose(chosen.scale, own.scale, rel_tol=_SAME_SCALE)):
            raise CannotAnswerError(
                f"There is no figure, because TIDL gave {_place(built.simulator, built.simulator.layers[simulated])} "
                "another scale or type than our rules give it. Measure this build with --traces."
            )


def _known_cause(build: Build, simulated: SimulatedLayer) -> str:
    for earlier, layer in build.simulator.layers.items():
        if earlier.rewriting:
            return f"The likely cause is {_place(build.simulator, layer)}: {earlier.rewriting}"
        if earlier is simulated:
            break
    if not build.simulator.layers[simulated].range_width:
        return "That tensor is all zeros in TIDL, so the build is ruined"
    return "Either this model was not the one compiled, or TIDL computes that layer wrongly and has ruined the build"


def _place(simulator: Simulator, layer: Layer) -> str:
    return f"layer {simulator.network.label(layer)} ({layer.name or layer.outline})"


def _refuse_as_ruined(build: Build, layer: Layer, reason: str) -> NoReturn:
    place = _place(build.simulator, layer)
    raise CannotAnswerError(f"TIDL has ruined this build at {place}, so there is no figure. {reason}.")


def _refuse_the_model(build: Build, layer: Layer, reason: str) -> NoReturn:
    raise CannotAnswerError(
        f"{build.model.source} is not the model of this build. At {_place(build.simulator, layer)}, {reason}. "
        "Give the file that was compiled. If this is that file, then TIDL has changed the layer."
    )
