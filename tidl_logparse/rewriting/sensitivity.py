"""How much noise in each channel of each tensor disturbs the model's outputs. Noises are taken as independent."""

from math import prod, sqrt

import numpy as np
from onnx import NodeProto

from tidl_logparse.rewriting.channels import Seen
from tidl_logparse.rewriting.draft import Draft
from tidl_logparse.simulation.model import Array, Model, attribute

_GATE_SLOPE = 1 / 6
_LEAST_ACTIVITY = 0.02
"""A channel that was off on a few frames is not dead."""


def effects_of_noise(draft: Draft, model: Model, seen: dict[str, Seen]) -> dict[str, Array]:
    """From the outputs backwards. `model` is the draft as it stands."""
    effects = {name: np.zeros(len(figures.top)) for name, figures in seen.items()}
    for name in model.outputs:
        effects[name] += 1 / (seen[name].power.sum() + 1e-20)
    for node in reversed(draft.nodes):
        behind, names = np.concatenate([effects[name] for name in node.output]), model.variables(node)
        if draft.has_own_weights(node):
            each = np.square(draft.taps(node)).sum(2) * behind[:, None]
            effects[names[0]] += each.reshape(attribute(node, "group", 1), -1, each.shape[1]).sum(1).ravel()
        elif node.op_type == "Concat" and attribute(node, "axis") == 1:
            ends = np.cumsum([len(effects[name]) for name in names])
            for name, part in zip(names, np.split(behind, ends), strict=False):
                effects[name] += part
        else:
            for name in names:
                gains = _power_gain(node, name, model, seen)
                is_by_channel = len(behind) == len(effects[name]) and np.size(gains) in (1, len(behind))
                effects[name] += behind * gains if is_by_channel else behind.mean()
    return effects


def _power_gain(node: NodeProto, source: str, model: Model, seen: dict[str, Seen]) -> Array | float:
    if node.op_type in ("Relu", "Clip", "HardSwish", "LeakyRelu"):
        return seen[source].positive_share + _LEAST_ACTIVITY
    if node.op_type in ("Sigmoid", "HardSigmoid"):
        return _GATE_SLOPE**2 / np.maximum(seen[source].power / 9, 1)
    if node.op_type == "Mul":
        return next((seen[other].power for other in model.variables(node) if other != source), 1.0)
    if node.op_type == "GlobalAveragePool":
        # The errors of neighbouring pixels are alike in part, so a mean removes only some of them.
        return 1 / sqrt(prod(size or 1 for size in model.shapes[source][2:]))
    return 1.0


def by_output(node: NodeProto, of_inputs: Array, draft: Draft) -> Array:
    """A figure of each channel that each output channel reads. Without groups, one row stands for all."""
    parts = attribute(node, "group", 1)
    return of_inputs.reshape(parts, -1).repeat(len(draft.taps(node)) // parts if parts > 1 else 1, axis=0)
