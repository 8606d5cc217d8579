"""Joins a network's layers to the engine, and has the engine compile them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tidl_logparse.accuracy.tensor_errors import format_of
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network, spellings
from tidl_logparse.network.widening import WideLayers, Widener
from tidl_logparse.simulation.calibration import Pass, Progress, calibrate, float_pass
from tidl_logparse.simulation.description import CompileOptions, NumberFormat, Range, TidlLayer, Widths
from tidl_logparse.simulation.kinds.base import LayerContext, SimulatedLayer
from tidl_logparse.simulation.model import Frame, Model
from tidl_logparse.simulation.network import SimulatedNetwork
from tidl_logparse.simulation.quantiser import Calibration, Quantiser
from tidl_logparse.simulation.splitting import split_model


class Simulator:
    """A model, split into the layers of one network. Options that change TIDL's layers need another simulator."""

    def __init__(self, model: Model, network: Network) -> None:
        self.model, self.network, self.widener = model, network, Widener(network)
        self._described = _describe(self.widener, model)
        self.split = split_model(model, list(self._described.values()))
        originals = {described: layer for layer, described in self._described.items()}
        self.owners = {part: originals[part.described] for part in self.split.layers if part.described in originals}
        """The network's layer for each simulated one. A constant belongs to the layer that reads it."""
        self.layers = {simulated: layer for simulated, layer in self.owners.items() if simulated.inputs}
        """The same, without the constants."""
        self._float_passes: dict[tuple[int, ...], Pass] = {}

    def wide_layers(self, options: CompileOptions) -> WideLayers:
        """What these options make 16-bit. Raises ValueError for a name that no layer has."""
        return self.widener.everything() if options.bits == 16 else self.widener.apply(options.outputs, options.weights)

    def quantiser(self, options: CompileOptions, wide: WideLayers) -> Quantiser:
        if options.bits == 32:
            cure = "Set the option tensor_bits=8 to see what 8 bits would give."
            raise CannotAnswerError(f"{self.network.name} is a float build. {cure}")
        sides = wide.reading, wide.computing, wide.outputs
        widths = {
            described: Widths(*(16 if layer in side else options.bits for side in sides))
            for layer, described in self._described.items()
        }
        return Quantiser(self.split, options, widths)

    def calibrate(self, quantiser: Quantiser, frames: Sequence[Frame], progress: Progress) -> Calibration:
        if (key := tuple(map(id, frames))) not in self._float_passes:
            self._float_passes[key] = float_pass(self.split, frames)
        return calibrate(quantiser, frames, self._float_passes[key], progress)

    @property
    def built_ranges(self) -> dict[SimulatedLayer, Range]:
        return {simulated: layer.range for simulated, layer in self.layers.items()}

    @property
    def built_formats(self) -> Mapping[SimulatedLayer, NumberFormat]:
        return {simulated: built for simulated, layer in self.layers.items() if (built := format_of(layer))}


class Compile(NamedTuple):
    """One simulated compile."""

    simulator: Simulator
    options: CompileOptions
    wide: WideLayers
    quantiser: Quantiser
    calibration: Calibration
    network: SimulatedNetwork

    def context(self, layer: SimulatedLayer) -> LayerContext:
        return self.quantiser.context(layer, self.calibration, self.network.kernels)


def _describe(widener: Widener, model: Model) -> dict[Layer, TidlLayer]:
    """The layers as the engine takes them. A barrier only copies, and is left out."""
    tensors = {spelling: name for name in model.tensors for spelling in reversed(spellings(name))}
    tensors |= {name: name for name in model.tensors}
    described: dict[Layer, TidlLayer] = {}
    for layer, producers in widener.inputs.items():
        described[layer] = TidlLayer(
            label=widener.network.label(layer),
            type=layer.type or "",
            name=tensors.get(layer.name or "", layer.name),
            inputs=tuple(described[producer] for producer in producers),
            out_shape=layer.out_shape.dims or (),
            is_fixed_point=widener.can_widen(layer),
            is_output=layer.is_output,
            activation_name=layer.activation_name,
            kernel=layer.kernel,
            stride=layer.stride,
            padding=layer.record.padding if layer.record else (),
            is_global_pooling=layer.is_global_pooling,
            input_format=format_of(layer) if layer.is_input else None,
        )
    return described
