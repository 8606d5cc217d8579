"""From ranges to kernels, layer by layer, for one recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import isfinite

import numpy as np

from tidl_logparse.knowledge.layer_types import BATCH_NORM, SLICE
from tidl_logparse.knowledge.option_names import POWER_OF_TWO_STYLE
from tidl_logparse.network.layer import Range
from tidl_logparse.network.network import Network
from tidl_logparse.precision.number_format import USEFUL_INPUTS, NumberFormat, format_of
from tidl_logparse.precision.widening import Plan
from tidl_logparse.simulation import asymmetric, symmetric
from tidl_logparse.simulation.graph import Array
from tidl_logparse.simulation.kernel import Kernel, Site, rescaled
from tidl_logparse.simulation.recipe import Calibrate, Recipe
from tidl_logparse.simulation.steps import Kind, Step

Kernels = dict[Step, Kernel]
_REAL = NumberFormat(1, 32, is_signed=True)
_NEWEST_RELEASE = (99,)


@dataclass(frozen=True)
class Statistics:
    """What a calibration leaves."""

    ranges: dict[Step, Range]
    biases: dict[Step, Array] = field(default_factory=dict)


class Quantiser:
    def __init__(self, network: Network, steps: list[Step], recipe: Recipe, plan: Plan) -> None:
        """`plan` says what is 16-bit in an 8-bit build."""
        has_depthwise = any(layer.is_depthwise for layer in network.layers)
        if recipe.calibrate & Calibrate.DEPTHWISE_BY_CHANNEL and has_depthwise:
            recipe = replace(recipe, style=POWER_OF_TWO_STYLE)
        self.steps, self.recipe, self.plan = steps, recipe, plan
        self.release = network.release_number or _NEWEST_RELEASE
        self.asymmetric: set[Step] = set()
        for step in reversed(steps if recipe.is_asymmetric else ()):
            site = self._site(step, Statistics({}))
            reads_bits = 16 if step.layer in plan.reading else recipe.bits
            changes_width = step.kind is not Kind.CONSTANT and reads_bits != site.bits
            has_kernel = asymmetric.has_kernel(site, changes_width)
            if has_kernel and (step.kind not in (Kind.MOVE, Kind.CONSTANT) or self.asymmetric.issuperset(step.readers)):
                self.asymmetric.add(step)

    def kernels(self, statistics: Statistics, built: Mapping[Step, NumberFormat] | None = None) -> Kernels:
        """A format in `built` takes the place of the one that the rules would choose."""
        kernels: Kernels = {}
        for step in self.steps:
            site = self.site(step, statistics, kernels)
            if step.kind is Kind.FLOAT:
                kernels[step] = Kernel(input_gains=[1 / source.scale for source in site.inputs])
                continue
            output = (built or {}).get(step) or self.choose_format(site, statistics)
            if step.kind in (Kind.MOVE, Kind.INTEGER_INPUT):
                kernels[step] = rescaled(site, output)
            elif step in self.asymmetric:
                kernels[step] = asymmetric.KERNELS[step.kind](site, output)
            else:
                kernels[step] = symmetric.RULES[step.kind].kernel(site, output)
        return kernels

    def site(self, step: Step, statistics: Statistics, kernels: Kernels) -> Site:
        inputs = [kernels[source].format or _REAL for source in step.inputs.values()]
        return replace(self._site(step, statistics), inputs=inputs)

    def choose_format(self, site: Site, statistics: Statistics) -> NumberFormat:
        step = site.step
        if step.kind is Kind.INTEGER_INPUT:
            return (step.layer and format_of(step.layer)) or _REAL
        if step.kind is Kind.MOVE:
            return replace(site.inputs[0], bits=max(site.bits, site.inputs[0].bits))
        if step in self.asymmetric:
            return asymmetric.choose_format(site, self.asymmetric.issuperset(step.readers))
        return symmetric.choose_format(site, [self._site(reader, statistics) for reader in step.readers])

    def table_bounds(self, step: Step) -> Range | None:
        """Before an asymmetric table activation, TIDL drops the values that make no difference to the table."""
        if step.kind in (Kind.LINEAR, Kind.SUM, Kind.PRODUCT) and step.layer and step.type != BATCH_NORM:
            tables = (reader for reader in step.readers if reader in self.asymmetric)
            return next(filter(None, (USEFUL_INPUTS.get(table.activation) for table in tables)), None)
        return None

    def _site(self, step: Step, statistics: Statistics) -> Site:
        owner = step.owner
        computing_bits = 16 if owner in self.plan.computing else self.recipe.bits
        bits = 16 if owner in self.plan.outputs else self.recipe.bits
        if step.kind is Kind.CONSTANT:
            bits = 16 if owner in self.plan.reading else self.recipe.bits
        bias = statistics.biases.get(step, step.linear.bias if step.linear else np.zeros(1))
        return Site(step, self.recipe, [], _range(step, statistics.ranges), bits, computing_bits, bias, self.release)


def _range(step: Step, ranges: Mapping[Step, Range]) -> Range:
    if all(map(isfinite, step.bounds)):
        return step.bounds
    # A tensor that is only cut into slices gets the range of those slices.
    is_sliced = step.readers and all(reader.type == SLICE and reader in ranges for reader in step.readers)
    lows, highs = zip(*(ranges.get(part, (0, 0)) for part in (step.readers if is_sliced else [step])), strict=True)
    return min(lows), max(highs)
