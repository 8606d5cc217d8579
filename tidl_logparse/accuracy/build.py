"""A finished compile with its model: what net.bin says was built, in the engine's terms."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import onnx
from onnx.external_data_helper import ExternalDataInfo, load_external_data_for_model, uses_external_data

from tidl_logparse.accuracy.options import SCALE_TYPES
from tidl_logparse.accuracy.refolding import foldable, folded, unfolded
from tidl_logparse.accuracy.simulator import Compile, Simulator
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import ASYMMETRIC_STYLE, OUTPUT_LIST, WEIGHT_LIST
from tidl_logparse.network.widening import WideLayers, wide_layers_of
from tidl_logparse.run import Run
from tidl_logparse.simulation.description import CalibrationOption, CompileOptions
from tidl_logparse.simulation.kinds.weighted import Convolution
from tidl_logparse.simulation.model import Model
from tidl_logparse.simulation.quantiser import Calibration

_OF_A_QUANTISED_MODEL = {"QuantizeLinear", "DequantizeLinear", "QLinearConv", "ConvInteger", "QLinearMatMul"}
_MAX_ITERATIONS = 1000


class Build:
    def __init__(self, run: Run, model: Model) -> None:
        self.run, self.model, self.options = run, model, _options_of(run)
        if not run.network.is_whole:
            raise CannotAnswerError("A simulation needs all layers of the build. Add the whole artifacts folder.")

    @property
    def is_float(self) -> bool:
        return self.options.bits == 32

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.model, self.run.network)

    def simulator_for(self, options: CompileOptions) -> Simulator:
        """The simulator that has the layers which TIDL makes with these options."""
        return self.simulator if options.folds == self.options.folds else self._refolded

    @cached_property
    def _refolded(self) -> Simulator:
        built = self.run.network
        if self.options.folds:
            batch_norms = {
                layer: simulated.linear.folded_input
                for simulated, layer in self.simulator.layers.items()
                if isinstance(simulated, Convolution) and simulated.linear.folded_input
            }
            network = unfolded(built, batch_norms)
        else:
            network = folded(built)
        return self.simulator if network is built else Simulator(self.model, network)

    def wide_layers(self, options: CompileOptions) -> WideLayers:
        """With the build's own widths and layers, net.bin tells what is 16-bit. Otherwise the rules do."""
        simulator, built = self.simulator_for(options), self.options
        has_the_built_lists = (options.bits, options.outputs, options.weights) == (
            built.bits,
            built.outputs,
            built.weights,
        )
        if has_the_built_lists and options.bits == 8 and simulator is self.simulator:
            return wide_layers_of(self.run.network, self.run.listed_names)
        return simulator.wide_layers(options)

    @cached_property
    def uncorrected(self) -> Compile:
        """The build with its own ranges and scales, but with the model's biases. That needs no frames."""
        simulator, wide = self.simulator, self.wide_layers(self.options)
        quantiser, calibration = simulator.quantiser(self.options, wide), Calibration(simulator.built_ranges)
        network = quantiser.quantise(calibration, simulator.built_formats)
        return Compile(simulator, self.options, wide, quantiser, calibration, network)

    def with_biases_of(self, replayed: Calibration) -> Compile:
        """The build, with the biases that a replay of its calibration has corrected."""
        calibration = replace(replayed, ranges=replayed.ranges | self.simulator.built_ranges)
        network = self.uncorrected.quantiser.quantise(calibration, self.simulator.built_formats)
        return self.uncorrected._replace(calibration=calibration, network=network)


def _options_of(run: Run) -> CompileOptions:
    network, settings = run.network, run.settings
    nets = [net for net in network.net_bins if net.layers]
    if not nets:
        raise CannotAnswerError(f"A simulation needs the net.bin of {run.files.name}. Add the artifacts folder.")
    style, calibration = nets[0].quantization_style or 0, nets[0].calibration_option or 0
    if style not in SCALE_TYPES.values():
        raise CannotAnswerError(
            f"The build has quantizationStyle {style}, for a quantised model, which is not simulated."
        )
    iterations = nets[0].calibration_iterations or 0
    if not 1 <= iterations <= _MAX_ITERATIONS:
        iterations = 1 if calibration in (0, CalibrationOption.NO_BIAS_GUARDS) else 50
    has_not_folded = style != ASYMMETRIC_STYLE and foldable(network)
    return CompileOptions(
        bits=network.tensor_bits or 8,
        style=style,
        calibration=calibration,
        iterations=iterations,
        frames=settings.number("calibration_frames"),
        outputs=settings.text(OUTPUT_LIST).strip(),
        weights=settings.text(WEIGHT_LIST).strip(),
        may_fold=settings.number("pre_batchnorm_fold") != 0 and not has_not_folded,
        release=network.release_number or CompileOptions.release,
    )


def load_model(run: Run) -> Model:
    file, model = run.files.model_file, run.files.model
    if file is None or model is None:
        raise CannotAnswerError(f"A simulation needs the weights. Give the ONNX model together with {run.files.name}.")
    if model.record.format != "onnx":
        raise CannotAnswerError(f"{file.source} is a TFLite model, and only ONNX is simulated. Use --traces instead.")
    if any(node.op in _OF_A_QUANTISED_MODEL for node in model.record.nodes):
        raise CannotAnswerError(
            f"{file.source} is quantised already. TIDL keeps such scales, so they are not simulated."
        )
    if run.partition.mismatch:
        raise CannotAnswerError(f"{file.source} is not the model of this build: {run.partition.mismatch}.")
    proto = onnx.load_model_from_string(file.read())
    folder = Path(file.path).parent.resolve()
    for tensor in filter(uses_external_data, proto.graph.initializer):
        location = ExternalDataInfo(tensor).location
        path = (folder / location).resolve()
        if file.data is not None or not (path.is_relative_to(folder) and path.is_file()):
            raise CannotAnswerError(f"{file.source} keeps its weights in {location}. Put that file beside the model.")
    try:
        load_external_data_for_model(proto, str(folder))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise CannotAnswerError(f"The external weights of {file.source} cannot be read: {error}") from error
    return Model(proto, file.source)
