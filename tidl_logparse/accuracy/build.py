"""A finished compile with its model: what net.bin says was built, in the engine's terms."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import onnx
from onnx.external_data_helper import ExternalDataInfo, load_external_data_for_model, uses_external_data

from tidl_logparse.accuracy.refolding import foldable, folded, unfolded, with_merged_biases
from tidl_logparse.accuracy.simulator import Compile, Simulator
from tidl_logparse.accuracy.stored import Stored, stored_parameters
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.activations import FIRST_WITH_SILU
from tidl_logparse.knowledge.option_names import ASYMMETRIC_STYLE, SCALE_TYPES
from tidl_logparse.log.calibration import measure_calibration
from tidl_logparse.network.name_lists import as_typed, lists_for
from tidl_logparse.network.network import Network
from tidl_logparse.network.widening import WideLayers, wide_layers_of
from tidl_logparse.run import Run
from tidl_logparse.simulation.description import NEWEST, CalibrationOption, CompileOptions, Version
from tidl_logparse.simulation.kinds.base import LayerContext, SimulatedLayer
from tidl_logparse.simulation.kinds.weighted import Convolution
from tidl_logparse.simulation.model import Model
from tidl_logparse.simulation.quantiser import Calibration, Quantiser

_OF_A_QUANTISED_MODEL = {"QuantizeLinear", "DequantizeLinear", "QLinearConv", "ConvInteger", "QLinearMatMul"}
_MAX_ITERATIONS = 1000
_FIRMWARES = ((11, 1, 6), (11, 0, 8), (10, 1, 4), (10, 1, 0))
"""Each has other asymmetric kernels than the next."""


class Build:
    def __init__(self, run: Run, model: Model) -> None:
        network = run.network
        cure = "Add the artifacts folder, or give only the model and --soc."
        if not (run.is_forecast or any(net.layers for net in network.net_bins)):
            raise CannotAnswerError(f"A simulation needs the net.bin of {run.files.name}. {cure}")
        run.require_the_named_soc()
        if not network.is_whole:
            raise CannotAnswerError("A simulation needs all layers of the build. Add the whole artifacts folder.")
        if run.partition.mismatch:
            raise CannotAnswerError(f"{model.source} is not the model of this build: {run.partition.mismatch}.")
        self.run, self.model = run, model
        self._simulators: dict[tuple[bool, bool], Simulator] = {}

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.model, self.run.network)

    @cached_property
    def options(self) -> CompileOptions:
        """An option file may have been edited since the compile, so it counts only where net.bin is silent."""
        if forecast := self.run.assumptions.forecast:
            return forecast.options
        options = _options_of(self.run)
        if not options.is_asymmetric:
            return options
        shown = {
            simulated
            for simulated, layer in self.simulator.layers.items()
            if layer.record and layer.record.is_asymmetric
        }
        for firmware in (options.firmware, *(first for first in _FIRMWARES if first <= options.release)):
            quantiser = self.simulator.quantiser(replace(options, firmware=firmware), self.wide)
            differing = (quantiser.asymmetric - quantiser.handing_over) ^ shown
            if all(layer.is_exact or not layer.inputs for layer in differing):
                return quantiser.options
        return options

    @property
    def is_float(self) -> bool:
        return self.options.bits == 32

    @property
    def is_calibrated(self) -> bool:
        """Whether a net.bin has ranges and scales, against which a simulation can be held."""
        return not (self.is_float or self.run.is_forecast)

    @cached_property
    def wide(self) -> WideLayers:
        network = self.run.network
        return self.simulator.widener.everything() if network.is_16_bit_throughout else wide_layers_of(network)

    @cached_property
    def stored(self) -> dict[SimulatedLayer, Stored]:
        return stored_parameters(self.run.network, self.simulator.layers)

    @cached_property
    def can_be_asymmetric(self) -> bool:
        """The asymmetric kernels depend on the firmware. A SiLU in two layers shows an old one, but not which."""
        if self.options.is_asymmetric or not self.run.network.can_be_asymmetric:
            return self.options.is_asymmetric
        has_split_silu = any(
            layer.activation_name == "Sigmoid"
            and all({*reader.producers} == {layer, *layer.producers} for reader in layer.readers)
            for layer in self.run.network.layers
        )
        return not (has_split_silu and self.options.firmware >= FIRST_WITH_SILU)

    def simulator_for(self, options: CompileOptions) -> Simulator:
        """The simulator that has the layers which TIDL makes with these options."""
        if (way := (options.folds, options.is_asymmetric)) not in self._simulators:
            built = self.run.network
            network = built if options.folds == self.options.folds else self._refolded()
            if options.is_asymmetric and not self.options.is_asymmetric:
                network = with_merged_biases(network)
            self._simulators[way] = self.simulator if network is built else Simulator(self.model, network)
        return self._simulators[way]

    def _refolded(self) -> Network:
        if not self.options.folds:
            return folded(self.run.network)
        batch_norms = {
            layer: simulated.linear.folded_input
            for simulated, layer in self.simulator.layers.items()
            if isinstance(simulated, Convolution) and simulated.linear.folded_input
        }
        return unfolded(self.run.network, batch_norms)

    def wide_layers(self, options: CompileOptions) -> WideLayers:
        """With the build's own widths and layers, net.bin tells what is 16-bit. Otherwise the rules do."""
        simulator, built = self.simulator_for(options), self.options
        is_alike = (options.bits, options.outputs, options.weights) == (built.bits, built.outputs, built.weights)
        return self.wide if is_alike and simulator is self.simulator else simulator.wide_layers(options)

    @cached_property
    def quantiser(self) -> Quantiser:
        return self.simulator.quantiser(self.options, self.wide)

    @cached_property
    def _uncalibrated(self) -> Compile:
        return self.as_compiled(Calibration({}))

    def context_of(self, layer: SimulatedLayer) -> LayerContext:
        return self._uncalibrated.context(layer)

    def as_compiled(self, replayed: Calibration) -> Compile:
        """The build with its own ranges, scales and biases. The replay stands in where net.bin gives none."""
        simulator, stored = self.simulator, self.stored
        calibration = Calibration(
            replayed.ranges | simulator.built_ranges,
            replayed.biases | {layer: own.bias for layer, own in stored.items() if own.bias is not None},
            {layer: own.bias_scale for layer, own in stored.items() if own.bias_scale},
        )
        network = self.quantiser.quantise(calibration, simulator.built_formats)
        return Compile(simulator, self.options, self.wide, self.quantiser, calibration, network)


def _version(text: str | None) -> Version:
    return tuple(map(int, re.findall(r"\d{1,9}", text or "")[:3]))


def _options_of(run: Run) -> CompileOptions:
    network = run.network
    net = next(net for net in network.net_bins if net.layers)
    style, calibration = net.quantization_style or 0, net.calibration_option or 0
    if style not in SCALE_TYPES.values():
        raise CannotAnswerError(
            f"The build has quantizationStyle {style}, for a quantised model, which is not simulated."
        )
    iterations = net.calibration_iterations or 0
    if not 1 <= iterations <= _MAX_ITERATIONS:
        iterations = 1 if calibration in (0, CalibrationOption.NO_BIAS_GUARDS) else 50
    outputs, weights = lists_for(network, wide_layers_of(network)) if network.tensor_bits == 8 else ((), ())
    measured = measure_calibration(run.log.compile, run.settings)
    release = _version(network.release) or NEWEST
    return CompileOptions(
        bits=network.tensor_bits or 8,
        style=style,
        calibration=calibration,
        iterations=iterations,
        frames=measured.frames,
        outputs=as_typed(outputs),
        weights=as_typed(weights),
        may_fold=run.settings.number("pre_batchnorm_fold") != 0 if style == ASYMMETRIC_STYLE else not foldable(network),
        release=release,
        firmware=_version(run.settings.text("firmware_version")) or release,
        socs=tuple(soc.names[0] for soc in network.target.socs),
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
