"""Gives each layer its format and its kernel, from the ranges that a calibration found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import isfinite

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.option_names import POWER_OF_TWO_STYLE
from tidl_logparse.simulation.description import (
    REAL,
    CalibrationOption,
    CompileOptions,
    NumberFormat,
    Range,
    TidlLayer,
    Widths,
)
from tidl_logparse.simulation.kernel import Kernel
from tidl_logparse.simulation.kinds.base import MIN_BIAS_NEED, LayerContext, SimulatedLayer
from tidl_logparse.simulation.kinds.weighted import Convolution
from tidl_logparse.simulation.model import Array
from tidl_logparse.simulation.network import SimulatedNetwork
from tidl_logparse.simulation.splitting import SplitModel


@dataclass(frozen=True)
class Calibration:
    """The range of each tensor, and the biases that calibration has corrected."""

    ranges: dict[SimulatedLayer, Range]
    biases: dict[SimulatedLayer, Array] = field(default_factory=dict)
    bias_scales: dict[SimulatedLayer, float] = field(default_factory=dict)
    """Only a build gives these. Otherwise they follow from the biases."""


class Quantiser:
    def __init__(self, split: SplitModel, options: CompileOptions, widths: Mapping[TidlLayer, Widths]) -> None:
        """A layer that `widths` lacks has the width of the options."""
        has_depthwise = any(isinstance(layer, Convolution) and layer.linear.is_depthwise for layer in split.layers)
        if has_depthwise and options.has(CalibrationOption.DEPTHWISE_BY_CHANNEL):
            options = replace(options, style=POWER_OF_TWO_STYLE)
        self.split, self.options = split, options
        usual = Widths(options.bits, options.bits, options.bits)
        # An ArgMax is not run, but has a say in the format of its input.
        with_readers = (one for layer in split.layers for one in (layer, *layer.readers))
        self.widths = {layer: layer.widths(widths.get(layer.described, usual)) for layer in with_readers}
        self.asymmetric: set[SimulatedLayer] = set()
        for layer in reversed(split.layers if options.is_asymmetric else []):
            first = layer.first_asymmetric_firmware(self.widths[layer], options)
            may_be = not layer.follows_its_readers or self.asymmetric.issuperset(layer.readers)
            if may_be and first is not None and options.firmware >= first:
                self.asymmetric.add(layer)
        self.handing_over = {layer for layer in self.asymmetric if _hands_over(layer, options)}
        """Without a DataConvert behind them, these layers get asymmetric scales and a symmetric kernel."""

    def quantise(
        self, calibration: Calibration, formats: Mapping[SimulatedLayer, NumberFormat] | None = None
    ) -> SimulatedNetwork:
        """A format in `formats` takes the place of the one that the rules would choose."""
        kernels: dict[SimulatedLayer, Kernel] = {}
        for layer in self.split.layers:
            context = self.context(layer, calibration, kernels)
            try:
                kernels[layer] = layer.kernel(context, (formats or {}).get(layer) or layer.choose_format(context))
            except CannotAnswerError:
                raise
            except (ArithmeticError, ValueError) as error:
                where = f"layer {layer.described.label} ({layer.tensor})"
                raise CannotAnswerError(f"With these options, TIDL's values overflow at {where}.") from error
        return SimulatedNetwork(kernels, self.split.results)

    def context(
        self, layer: SimulatedLayer, calibration: Calibration, kernels: Mapping[SimulatedLayer, Kernel]
    ) -> LayerContext:
        """`kernels` must hold the layers that this one reads."""
        needs = [reader.bias_need(self._own_context(reader, calibration)) for reader in layer.readers]
        readers_bits = {self.widths[reader].computing for reader in layer.readers}
        return replace(
            self._own_context(layer, calibration),
            inputs=[kernels[source].format or REAL for source in layer.inputs.values()],
            is_clipped_for_a_table=bool(self.table_bounds(layer)),
            has_asymmetric_readers=self.asymmetric.issuperset(layer.readers),
            readers_bias_need=max([*needs, MIN_BIAS_NEED]),
            has_8_bit_reader=self.widths[layer].output == 8 and 8 in readers_bits,
        )

    def _own_context(self, layer: SimulatedLayer, calibration: Calibration) -> LayerContext:
        return LayerContext(
            self.options,
            self.widths[layer],
            range_of(layer, calibration.ranges),
            bias=calibration.biases.get(layer),
            bias_scale=calibration.bias_scales.get(layer),
            is_asymmetric=layer in self.asymmetric,
        )

    def table_bounds(self, layer: SimulatedLayer) -> Range | None:
        """Before an asymmetric table, TIDL drops the values that the table ignores, though other readers need them."""
        readers = self.asymmetric.intersection(layer.final_readers if layer.is_clipped_for_tables else ())
        bounds = [
            useful for reader in readers - self.handing_over if (useful := reader.described.activation.useful_inputs)
        ]
        return (max(low for low, _ in bounds), min(high for _, high in bounds)) if bounds else None


def _hands_over(layer: SimulatedLayer, options: CompileOptions) -> bool:
    return options.release < (11, 2, 12) and any(reader.described.is_output for reader in layer.readers)


def range_of(layer: SimulatedLayer, ranges: Mapping[SimulatedLayer, Range]) -> Range:
    """A Clip dictates the range. Only the slices behind it can narrow that."""
    if all(map(isfinite, layer.part.bounds)) and not (layer.slices and layer in ranges):
        return layer.part.bounds
    return ranges.get(layer) or layer.initial_range
