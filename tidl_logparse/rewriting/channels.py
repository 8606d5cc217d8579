"""Which channels of a model can be scaled without changing what it computes, and what each channel holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from networkx.utils import UnionFind
from onnx import NodeProto

from tidl_logparse.rewriting.draft import Draft
from tidl_logparse.simulation.folding import fold_activation
from tidl_logparse.simulation.model import Array, Frame, Model, attribute
from tidl_logparse.simulation.network import in_parallel

FIXED = 0
"""The group of all channels whose scale must stay 1."""
_COMMUTING = ("Relu", "LeakyRelu", "MaxPool", "AveragePool", "GlobalAveragePool", "Resize", "Upsample", "Identity")
_GATES = ("Sigmoid", "HardSigmoid")


class Seen(NamedTuple):
    """For each channel of a tensor."""

    top: Array
    """The largest magnitude."""
    high: Array
    mean: Array
    power: Array
    positive_share: Array

    @property
    def variance(self) -> Array:
        return np.asarray(np.maximum(self.power - self.mean**2, 0))


def observe(model: Model, frames: Sequence[Frame]) -> dict[str, Seen]:
    names = [name for node in model.nodes for name in node.output if name not in model.constants]
    operation = model.up_to(names)

    def of_frame(frame: Frame) -> dict[str, Array]:
        tensors = {**frame, **dict(zip(names, operation.results(frame), strict=True))}
        rows = {name: _by_channel(values) for name, values in tensors.items()}
        return {name: np.array(_figures(values), float) for name, values in rows.items()}

    by_frame = list(in_parallel(of_frame, frames))
    stacks = {name: np.array([seen[name] for seen in by_frame]) for name in by_frame[0]}
    return {name: Seen(*stack[:, :2].max(0), *stack[:, 2:].mean(0)) for name, stack in stacks.items()}


def _figures(rows: Array) -> Seen:
    return Seen(abs(rows).max(1), rows.max(1), rows.mean(1), np.square(rows).mean(1), (rows > 0).mean(1))


def _by_channel(values: Array) -> Array:
    values = np.atleast_2d(values).astype(np.float32, copy=False)
    return values.swapaxes(0, 1).reshape(values.shape[1], -1)


class Channels:
    """Puts each channel of each tensor into a group. All channels of a group must be scaled alike."""

    def __init__(self, draft: Draft, model: Model, seen: dict[str, Seen]) -> None:
        """`model` is the draft as it stands."""
        self.model, self._seen = model, seen
        self._joined, self._count = UnionFind([FIXED]), 1
        self._ids = {tensor.name: self._fixed(tensor.name) for tensor in model.inputs}
        self.ceilings: dict[str, float] = {}
        """For the input of each Clip from 0, the Clip's upper bound."""
        self.gates: dict[str, NodeProto] = {}
        """For each tensor x of a SiLU or a HardSwish, the node that needs x unscaled."""
        for node in draft.nodes:
            outputs = [self._new(node.output[0])] if draft.has_own_weights(node) else self._through(node)
            self._ids |= zip(node.output, outputs, strict=True)
        self._fix(*model.outputs)
        numbers = {self._joined[FIXED]: FIXED}
        groups = np.array([numbers.setdefault(self._joined[own], len(numbers)) for own in range(self._count)])
        self.groups = {name: groups[ids] for name, ids in self._ids.items()}
        self.count = len(numbers)

    def _through(self, node: NodeProto) -> list[Array]:
        model, operator = self.model, node.op_type
        names = model.variables(node)
        ids, widths = [self._ids[name] for name in names], [len(self._seen[name].top) for name in node.output]
        is_on_channels = attribute(node, "axis") == 1 and len(names) == (len(node.input) if operator == "Concat" else 1)
        low, high = fold_activation([node], model)[1]
        if operator in _COMMUTING or (operator in ("Flatten", "Reshape") and self._keeps_channels(node)):
            return ids[:1]
        if operator == "Clip" and low == 0:
            self.ceilings[names[0]] = high
            return ids
        if operator == "HardSwish" or (operator in _GATES and self._gates_its_input(node)):
            self.gates[names[0]] = node
            return ids if operator == "HardSwish" else [self._fixed(names[0])]
        if operator == "Add" and len(names) == 2 and len(ids[0]) == len(ids[1]):
            for pair in zip(*(side.tolist() for side in ids), strict=True):
                self._joined.union(*pair)
            return ids[:1]
        if operator == "Mul" and len(names) == 2:
            # A gate, as in squeeze-excite, is fixed, and the value on the other side keeps its group.
            gate, value = sorted(names, key=lambda name: not self._is_a_gate(name))
            if self._is_a_gate(gate) and len(self._ids[value]) == widths[0]:
                return [self._ids[value]]
        if operator == "Concat" and is_on_channels:
            return [np.concatenate(ids)]
        if operator == "Split" and is_on_channels:
            return np.split(ids[0], np.cumsum(widths)[:-1])
        self._fix(*names)
        return [self._fixed(name) for name in node.output]

    def _keeps_channels(self, node: NodeProto) -> bool:
        before, after = (self.model.shapes[name] for name in (node.input[0], node.output[0]))
        return before[:2] == after[:2]

    def _is_a_gate(self, tensor: str) -> bool:
        maker = self.model.maker(tensor)
        return bool(maker and maker.op_type in _GATES)

    def _gates_its_input(self, node: NodeProto) -> bool:
        reader = self.model.sole_reader(node.output[0])
        return bool(reader and reader.op_type == "Mul" and {*reader.input} == {node.input[0], node.output[0]})

    def _new(self, tensor: str) -> Array:
        self._count += (width := len(self._seen[tensor].top))
        return np.arange(self._count - width, self._count)

    def _fixed(self, tensor: str) -> Array:
        return np.full(len(self._seen[tensor].top), FIXED)

    def _fix(self, *tensors: str) -> None:
        for name in tensors:
            self._joined.union(FIXED, *self._ids[name].tolist())
