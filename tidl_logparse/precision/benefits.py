"""What speaks for making a layer 16-bit, from the best evidence at hand."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

import pandas as pd

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import TRUE_MACS
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.precision.culprits import in_errors
from tidl_logparse.precision.widening import Plan, Rules

SIMULATION = "simulation"
TRACES = "traces"
SEARCH = "impact factors"
RISK = "risk signs"

_WEIGHT_ERROR = 0.05
_WIDE_RANGE = 4


@dataclass(frozen=True)
class Benefit:
    layer: Layer
    amount: float
    evidence: str
    reason: str
    widens: str = "output"

    def plan(self, rules: Rules) -> Plan:
        """All that the layer widens, in a safe list."""
        return rules.safe([self.layer]) if self.widens == "output" else rules.safe([], [self.layer])

    def is_in(self, plan: Plan) -> bool:
        return self.layer in (plan.outputs if self.widens == "output" else plan.computing)


def benefits(network: Network, errors: pd.DataFrame | None) -> list[Benefit]:
    if errors is not None:
        curable = (culprit for culprit in in_errors(network, errors) if culprit.cause != "clipping")
        return [Benefit(culprit.layer, culprit.noise, TRACES, culprit.reason) for culprit in curable]
    if any(layer.impact_factor is not None for layer in network.layers):
        factors = ((layer, layer.impact_factor or 0) for layer in network.layers)
        return [
            Benefit(layer, factor, SEARCH, f"impact factor {factor:.3g}") for layer, factor in factors if factor > 0
        ]
    if all(layer.weight_error is None and layer.range_max is None for layer in network.layers):
        raise CannotAnswerError(
            f"{network.name} has nothing that points to a layer, and a guessed list can do harm. "
            "Add the artifacts folder, and if you can, the ONNX model with --frames."
        )
    by_layer = defaultdict(list)
    # The last sign says which list a layer goes into, and a wide range needs the output list.
    for sign in _risk_signs(network):
        by_layer[sign.layer].append(sign)
    return [
        Benefit(
            layer, sum(sign.amount for sign in signs), RISK, "; ".join(sign.reason for sign in signs), signs[-1].widens
        )
        for layer, signs in by_layer.items()
    ]


def _risk_signs(network: Network) -> Iterator[Benefit]:
    layers = [layer for layer in network.layers if layer.type in TRUE_MACS]
    for layer in layers:
        if (error := layer.weight_error or 0) >= _WEIGHT_ERROR:
            yield Benefit(layer, error / _WEIGHT_ERROR, RISK, f"weights off by {error:.0%}", "weights")
    # A range far wider than the usual one means a coarse step, for values that are mostly of the usual size.
    spans = {layer: layer.range_width for layer in layers if layer.range_width is not None}
    usual = median(spans.values()) if spans else 0
    for layer, span in spans.items():
        if usual > 0 and span >= _WIDE_RANGE * usual:
            yield Benefit(layer, span / usual / _WIDE_RANGE, RISK, f"range {span / usual:.0f}× the median")
