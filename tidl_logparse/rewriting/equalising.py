"""Scales each channel where it is made, and undoes that where it is read, so that 8 bits lose the least.

The noise of a set of values that share a step is the square of the largest value, times the sum of each value's
effect on the layers behind. Scaling a value changes both. The sum over all tensors and all weights is convex in the
logarithms of the scales, so a plain descent finds the best scales. It is only a model; the simulation judges them.
"""

from collections.abc import Collection, Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from tidl_logparse.rewriting import gates
from tidl_logparse.rewriting.channels import FIXED, Channels, observe
from tidl_logparse.rewriting.draft import Draft
from tidl_logparse.rewriting.sensitivity import by_output, effects_of_noise
from tidl_logparse.simulation.model import Array, Frame

_SHARPNESS = 8
"""The largest value is taken as this norm, which has a slope for every value."""
_ROUNDS, _LARGEST_MOVE = 80, 0.15
_NOISE_OF_8_BITS = 1 / 127**2 / 12
_SIGMAS = 5
"""A channel that was quiet on a few frames may still reach so many standard deviations."""
_SURE_SAMPLES = 200
_LAST_ROUNDS = 15
"""In these, the other scales adapt to those that were put on a grid."""


class _Term(NamedTuple):
    """Values in rows and columns. Each is multiplied by its row's scale, and divided by its column's."""

    rows: Array
    columns: Array
    """Their groups. The weights of a depthwise convolution have a column of their own in each row."""
    sizes: Array
    """To the power of _SHARPNESS."""
    effects: Array
    has_one_step: bool

    def pulls(self, scales: Array) -> tuple[Array, Array]:
        """For each value, how much noise a larger scale would add, and how much it would remove."""
        ratios = scales[self.rows][:, None] / scales[self.columns]
        squares = ratios * ratios
        sizes, effects = self.sizes * np.square(squares * squares), self.effects / squares
        axis = None if self.has_one_step else 1
        whole = sizes.sum(axis, keepdims=True) + np.float32(1e-30)
        steps = whole ** (2 / _SHARPNESS)
        return steps * effects.sum(axis, keepdims=True) / whole * sizes, steps * effects


class Equaliser:
    def __init__(self, draft: Draft, frames: Sequence[Frame], *, has_channel_scales: bool) -> None:
        self.draft, model = draft, draft.as_model()
        self._seen = observe(model, frames)
        self.channels = Channels(draft, model, self._seen)
        self._layers = [node for node in draft.nodes if draft.has_own_weights(node)]
        self._effects = effects_of_noise(draft, model, self._seen)
        self._terms = [self._of_weights(node, has_channel_scales=has_channel_scales) for node in self._layers]
        self._terms += self._of_tensors()

    def gates_by_gain(self, cap: float) -> dict[str, float]:
        """The noise that each gated tensor would lose if it could be scaled, over the signal; the largest first."""
        best, gains = self._scales(cap, self.channels.gates), {}
        for tensor in self.channels.gates:
            groups = self.channels.groups[tensor]
            touched = [term for term in self._terms if groups[0] in term.rows or groups[0] in term.columns]
            without = best.copy()
            without[groups] = 1
            gain = sum(float(term.pulls(without)[1].sum() - term.pulls(best)[1].sum()) for term in touched)
            gains[tensor] = gain * _NOISE_OF_8_BITS
        return dict(sorted(gains.items(), key=lambda item: -item[1]))

    def _scales(self, cap: float, opened: Collection[str], on_a_grid: Collection[str] = ()) -> Array:
        """For each group, from 1 / `cap` to `cap`. The tensors of other gates than the `opened` keep their scale."""
        count, groups = self.channels.count, self.channels.groups
        least, most = np.full(count, 1 / cap), np.full(count, float(cap))
        for tensor, ceiling in self.channels.ceilings.items():
            # A channel that reaches its Clip's bound must stay as it is.
            peaks = np.maximum(self._reach(tensor), self._seen[tensor].high) * (1.25 if self._is_sure(tensor) else 4)
            room = ceiling / np.maximum(peaks, 1e-9) if self._is_sure(tensor) else (peaks < ceiling) * 1.0
            np.minimum.at(most, groups[tensor], np.maximum(room, 1))
            least[groups[tensor][room < 1]] = 1
        for tensor in self.channels.gates:
            least[groups[tensor]], most[groups[tensor]] = 1, cap if tensor in opened else 1
        least[FIXED] = most[FIXED] = 1
        scales = np.ones(count, np.float32)
        for number in range(_ROUNDS):
            down, up = np.full(count, 1e-20), np.full(count, 1e-20)
            for term in self._terms:
                adds, removes = term.pulls(scales)
                for pull, on_rows, on_columns in ((adds, down, up), (removes, up, down)):
                    np.add.at(on_rows, term.rows, pull.sum(1))
                    np.add.at(
                        on_columns, term.columns.ravel(), (pull if len(term.columns) > 1 else pull.sum(0)).ravel()
                    )
            limit = _LARGEST_MOVE * min(3 * (1 - number / _ROUNDS), 1)
            scales = np.clip(scales * np.exp(np.clip(np.log(up / down) / 12, -limit, limit)), least, most)
            scales = scales.astype(np.float32)
            for own in (groups[tensor] for tensor in on_a_grid if number == _ROUNDS - _LAST_ROUNDS):
                scales[own] = least[own] = most[own] = gates.on_one_grid(scales[own])
        return scales

    def equalised(self, cap: float, opened: Collection[str], copied: Collection[str] = ()) -> Draft:
        """The `opened` gates get their input unscaled: the `copied` from a copy of its layer, the others from a Mul."""
        draft, groups = self.draft.copy(), self.channels.groups
        scales = self._scales(cap, opened, on_a_grid=[tensor for tensor in opened if tensor not in copied])
        for node in self._layers:
            columns = scales[self._columns(node)]
            weights = draft.constants[node.input[1]]
            draft.constant(node.input[1], weights / columns.reshape(*columns.shape, *[1] * (weights.ndim - 2)))
        in_place_of = {}
        for tensor in opened:
            gate = self.channels.gates[tensor]
            if tensor in copied and (layer := draft.layer_of(tensor)):
                in_place_of[gate.output[0]] = gates.behind_a_copy(gate, layer, draft)
            else:
                in_place_of[gate.output[0]] = gates.behind_a_batch_norm(gate, scales[groups[tensor]], draft)
        for node in self._layers:
            for name in node.input[1:]:
                draft.constant(name, (draft.constants[name].T * scales[groups[node.output[0]]]).T)
        draft.nodes = [new for node in draft.nodes for new in in_place_of.get(node.output[0], [node])]
        return draft

    def to_copy(self, opened: Sequence[str], spare_macs: float) -> list[str]:
        """Of these gates, those whose layers can be copied with so many MACs. The first come first."""
        sizes = {tensor: prod(size or 1 for size in self.channels.model.shapes[tensor]) for tensor in opened}
        spare_macs -= sum(gates.macs_of_opening(size, None, self.draft) for size in sizes.values())
        copied = []
        for tensor, size in sizes.items():
            layer = self.draft.layer_of(tensor)
            more = gates.macs_of_opening(size, layer, self.draft) - gates.macs_of_opening(size, None, self.draft)
            if layer and more <= spare_macs:
                copied.append(tensor)
                spare_macs -= more
        return copied

    def _columns(self, node: NodeProto) -> Array:
        return by_output(node, self.channels.groups[node.input[0]], self.draft)

    def _of_weights(self, node: NodeProto, *, has_channel_scales: bool) -> _Term:
        taps, rows = self.draft.taps(node), self.channels.groups[node.output[0]]
        powers = by_output(node, self._seen[node.input[0]].power, self.draft)
        effects = self._effects[node.output[0]][:, None] * powers * taps.shape[2]
        has_one_step = not has_channel_scales or node.op_type == "Gemm"
        return _term(rows, self._columns(node), abs(taps).max(2), effects, has_one_step=has_one_step)

    def _is_sure(self, tensor: str) -> bool:
        """Whether a few frames show the range of each channel."""
        return prod(size or 1 for size in self.channels.model.shapes[tensor][2:]) >= _SURE_SAMPLES

    def _reach(self, tensor: str) -> Array:
        seen = self._seen[tensor]
        return np.asarray(seen.mean + _SIGMAS * np.sqrt(seen.variance))

    def _of_tensors(self) -> Iterator[_Term]:
        model = self.channels.model
        for tensor in self.channels.groups:
            reader, maker, groups = model.sole_reader(tensor), model.maker(tensor), self.channels.groups[tensor]
            if not (maker and groups.any()) or (reader and reader.op_type in ("Relu", "Clip")):
                continue
            effects, tops, is_unsigned = (
                self._effects[tensor],
                self._seen[tensor].top,
                maker.op_type in ("Relu", "Clip"),
            )
            if not self._is_sure(tensor):
                tops = np.maximum(tops, self._reach(maker.input[0] if is_unsigned else tensor))
            if ceiling := self.channels.ceilings.get(maker.input[0]) if maker.op_type == "Clip" else None:
                # The Clip sets the step, whatever the channels hold.
                groups, effects = np.append(groups, FIXED), np.append(effects, 0)
                tops = np.append(0 * tops, min(ceiling, 1e3))
            sizes = tops[:, None] / (2 if is_unsigned else 1)
            yield _term(groups, np.array([[FIXED]]), sizes, effects[:, None], has_one_step=True)


def _term(rows: Array, columns: Array, sizes: Array, effects: Array, *, has_one_step: bool) -> _Term:
    """The sizes are brought near 1, so that their powers fit float32."""
    top = sizes.max(axis=None if has_one_step else 1, keepdims=True) + 1e-20
    powers = np.maximum(sizes / top, 1e-3) ** _SHARPNESS
    return _Term(rows, columns, powers.astype(np.float32), (effects * top**2).astype(np.float32), has_one_step)
