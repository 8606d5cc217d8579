"""Which tensors a 16-bit list really widens, by TIDL's rules for layers that cannot change width."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from tidl_logparse.analysis.links import Links, is_output
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.settings import split_names
from tidl_logparse.run import Run
from tidl_logparse.tables.schema import LAYERS, Row

Names = str | Iterable[str]
"""Tensor names, or one string of them as TIDL takes it."""

_STOPS = frozenset({types.DATA_CONVERT, types.DETECTION_OUTPUT, types.OUTPUT_REFORMAT})
_RIGID_ACTIVATIONS = frozenset({"sigmoid", "tanh", "hardsigmoid", "elu", "leakyrelu", "prelu", "silu", "logit"})


@dataclass(frozen=True)
class Plan:
    """What is 16-bit in an otherwise 8-bit build, by position in the table of layers."""

    outputs: frozenset[int]
    computing: frozenset[int]
    """The layers with a 16-bit input, output or weights."""

    def __or__(self, other: "Plan") -> "Plan":
        return Plan(self.outputs | other.outputs, self.computing | other.computing)


class Rules:
    def __init__(self, run: Run) -> None:
        if run.layers.empty:
            raise ValueError(f"{run.overview.name} has no layers; {LAYERS.origin}")
        self.links = Links(run.layers)
        rows = self.links.rows
        all_float = run.overview.tensor_bits == 32 or any(
            row["layer_type"] == types.CONVOLUTION and _is_float(row) for row in rows
        )
        self.can_widen = [
            not (is_output(row) or (_is_float(row) and (not all_float or row["layer_type"] in {*_STOPS, types.DATA})))
            for row in rows
        ]
        self._widened_by: list[list[int]] = [[] for _ in rows]
        for at, row in enumerate(rows):
            for source in self.links.sources[at]:
                if _has_one_width(row):
                    self._widened_by[at].append(source)
                if _has_one_width(row) or _is_global_pooling(row):
                    self._widened_by[source].append(at)

    def find(self, names: Names) -> list[int]:
        if not self.links.is_linked:
            raise ValueError(f"only the layer table says which layer feeds which; {LAYERS.origin}")
        listed = split_names(names) if isinstance(names, str) else map(str, names)
        return [self.links.find(name, as_listed=True) for name in listed]

    def plan(self, outputs: Iterable[int] = (), weights: Iterable[int] = ()) -> Plan:
        asked = [at for at in outputs if self.can_widen[at]]
        wide: set[int] = set()
        waiting = asked.copy()
        while waiting:
            if (at := waiting.pop()) not in wide and self.can_widen[at]:
                wide.add(at)
                waiting += self._widened_by[at]
        readers = {reader for at in wide for reader in self.links.readers[at]}
        weighted = {at for at in (*asked, *weights) if self.links.rows[at]["layer_type"] in types.WITH_WEIGHTS}
        return Plan(frozenset(wide), frozenset(wide | readers | weighted))

    def guessed(self, plan: Plan) -> list[Row]:
        """The layers at the plan's edge whose kind of pooling or activation decides, and is not known."""
        unknown = {types.POOLING: "pooling", types.BATCH_NORM: "activation"}
        rows = (self.links.rows[at] for at in sorted(plan.computing))
        return [row for row in rows if row["layer_type"] in unknown and row[unknown[row["layer_type"]]] is None]


def widen(run: Run, names: Names) -> pd.DataFrame:
    """The rows of `run.layers` whose output this output list would make 16-bit in an 8-bit build.

    Raises ValueError, with the nearest names, for a name that TIDL would ignore.
    """
    rules = Rules(run)
    return run.layers.iloc[sorted(rules.plan(rules.find(names)).outputs)].reset_index(drop=True)


def _is_float(layer: Row) -> bool:
    return bool(layer["element_type"] == "float32")


def _is_global_pooling(layer: Row) -> bool:
    """It can go from 8 to 16 bits, but not back."""
    to_one_value = layer["kernel_h"] == 0 or (layer["out_h"], layer["out_w"]) == (1, 1)
    return layer["layer_type"] == types.POOLING and to_one_value


def _has_one_width(layer: Row) -> bool:
    """Where no file gives the kind, a pooling is taken for max pooling, unless global, and a BatchNorm for plain."""
    if layer["layer_type"] == types.POOLING:
        return "max" in layer["pooling"].lower() if layer["pooling"] else not _is_global_pooling(layer)
    if layer["layer_type"] == types.BATCH_NORM:
        return (layer["activation"] or "").removeprefix("TIDL_").lower() in _RIGID_ACTIVATIONS
    return layer["layer_type"] not in {types.CONVOLUTION, types.ELTWISE, types.DATA, *_STOPS}
