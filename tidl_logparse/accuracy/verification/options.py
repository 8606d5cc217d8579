"""The third check: a compile holds only what is known to work, and what the simulation can follow."""

from tidl_logparse.accuracy.build import Build
from tidl_logparse.accuracy.simulator import Compile, Simulator
from tidl_logparse.accuracy.verification.common import first_clip_by_chance, place
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import CONSTANT, ELTWISE, LAYER_NORM
from tidl_logparse.network.harms import harms
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.name_lists import safe_list
from tidl_logparse.network.proven import unproven
from tidl_logparse.network.widening import WideLayers
from tidl_logparse.simulation.description import CompileOptions
from tidl_logparse.simulation.kinds.weighted import InnerProduct
from tidl_logparse.simulation.quantiser import Quantiser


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
    check_kernels(simulator, simulator.quantiser(options, wide))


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


def check_kernels(simulator: Simulator, quantiser: Quantiser) -> None:
    for simulated, layer in simulator.layers.items():
        if simulated in quantiser.handing_over and not simulated.described.activation.is_table:
            raise CannotAnswerError(
                f"TIDL ruins such a build at {place(simulator, layer)}, so there is no figure. Without a DataConvert "
                "behind it, that output has asymmetric scales and a symmetric kernel. Set add_data_convert_ops to 3."
            )
        if unknown := simulated.unknown(quantiser.widths[simulated], quantiser.options):
            raise CannotAnswerError(
                f"There is no figure, because the simulation cannot follow {place(simulator, layer)}: {unknown}. "
                "Measure this build with --traces."
            )


def check_clips(compiled: Compile) -> None:
    """In 8 bits, rounding hides whether a Clip worked in each pass of the calibration."""
    is_exposed = compiled.options.bits == 16 and compiled.calibration.biases
    if is_exposed and (simulated := first_clip_by_chance(compiled.quantiser, compiled.calibration)):
        where = place(compiled.simulator, compiled.simulator.layers[simulated])
        raise CannotAnswerError(
            f"There is no figure, because chance decides whether the Clip of {where} works in 16 bits with bias "
            "calibration. Set accuracy_level to 0, or compile and give that build."
        )
