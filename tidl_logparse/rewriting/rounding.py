"""Puts weights on TIDL's own grid, so that each rounding error is made up for by the weights that are rounded later."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import NodeProto

from tidl_logparse.rewriting.draft import Draft
from tidl_logparse.simulation.model import Array, Frame, attribute

_MAX_FAN_IN = 1200
"""A few frames cannot tell the covariance of more inputs."""
_MAX_SAMPLES_OF_A_FRAME = 256
_DAMPING = 0.03


def rounded(draft: Draft, grids: Mapping[str, Array], frames: Sequence[Frame]) -> Draft:
    """`grids` has, by the tensor of a layer's node, the scale of the weights or of each of their rows."""
    draft, model = draft.copy(), draft.as_model()
    layers = [node for node in draft.nodes if draft.has_own_weights(node) and node.output[0] in grids]
    layers = [node for node in layers if draft.constants[node.input[1]][0].size <= _MAX_FAN_IN]
    sources = list({*model.outputs, *(node.input[0] for node in layers)} - frames[0].keys())
    operation = model.up_to(sources)
    samples: dict[str, list[Array]] = {node.output[0]: [] for node in layers}
    for frame in frames:
        tensors = {**frame, **dict(zip(sources, operation.results(frame), strict=True))}
        for node in layers:
            samples[node.output[0]].append(_windows(tensors[node.input[0]], node, draft.constants[node.input[1]]))
    for node in layers:
        weights, bias = (draft.constants[name] for name in node.input[1:])
        inputs = np.concatenate(samples.pop(node.output[0]), axis=1).astype(np.float64)
        rows = weights.reshape(len(inputs), -1, inputs.shape[2]).astype(np.float64)
        scales = np.broadcast_to(grids[node.output[0]], len(weights)).reshape(len(inputs), -1)
        new = _with_error_feedback(rows, scales, inputs, has_one_scale=grids[node.output[0]].size == 1)
        draft.constant(node.input[1], new.reshape(weights.shape))
        draft.constant(node.input[2], bias + np.einsum("goi,gi->go", rows - new, inputs.mean(axis=1)).ravel())
    return draft


def _windows(values: Array, node: NodeProto, weights: Array) -> Array:
    """Some of what the layer multiplies its weights with, by group, sample and weight."""
    kernel, parts = weights.shape[2:], attribute(node, "group", 1)
    if not kernel:
        return values[None]
    padded = np.pad(values[0], [(0, 0), *((size // 2, size // 2) for size in kernel)])
    stride = max(int(np.sqrt(values[0, 0].size / _MAX_SAMPLES_OF_A_FRAME)), 1)
    windows = sliding_window_view(padded, kernel, axis=(1, 2))[:, ::stride, ::stride]
    by_group = windows.reshape(parts, len(windows) // parts, -1, int(np.prod(kernel)))
    return np.asarray(by_group.swapaxes(1, 2).reshape(parts, by_group.shape[2], -1))


def _with_error_feedback(rows: Array, scales: Array, inputs: Array, *, has_one_scale: bool) -> Array:
    """The method of GPTQ. The weight that sets a scale stays as it is, and no other may outgrow that weight."""
    centred = inputs - inputs.mean(axis=1, keepdims=True)
    covariance = centred.swapaxes(1, 2) @ centred
    damping = _DAMPING * np.trace(covariance, axis1=1, axis2=2) / rows.shape[2] + 1e-9
    covariance += damping[:, None, None] * np.eye(rows.shape[2])
    spread = np.linalg.cholesky(np.linalg.inv(covariance)).swapaxes(1, 2)
    tops = np.abs(rows).max(axis=None if has_one_scale else 2, keepdims=True)
    is_top, most = np.abs(rows) == tops, np.minimum(np.floor(tops[..., 0] * scales + 1e-3), 127)
    new = rows.copy()
    for column in range(rows.shape[2]):
        on_the_grid = np.clip(np.rint(new[..., column] * scales), -most, most) / scales
        chosen = np.where(is_top[..., column], rows[..., column], on_the_grid)
        errors = (new[..., column] - chosen) / spread[:, column, column, None]
        new[..., column:] -= errors[..., None] * spread[:, None, column, column:]
    return np.where(is_top, rows, new)
