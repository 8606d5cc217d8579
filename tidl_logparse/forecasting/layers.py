"""The layers that TIDL 11.2 makes of a convolutional network. A node without a rule here is refused, never guessed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
from onnx import NodeProto

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.forecasting.traps import find_traps
from tidl_logparse.knowledge import layer_types as types
from tidl_logparse.knowledge.activations import FIRST_WITH_SILU, activation_named
from tidl_logparse.network.layer import Shape
from tidl_logparse.network.statement import Claim, Covers, Name, Statement
from tidl_logparse.simulation.description import CompileOptions
from tidl_logparse.simulation.folding import affine_of, fold_activation
from tidl_logparse.simulation.geometry import leading_padding, needed_padding, with_its_pad
from tidl_logparse.simulation.model import Model, attribute

_TABLES = {name: name for name in ("Sigmoid", "Tanh", "HardSigmoid", "HardSwish")} | {"Elu": "ELU", "PRelu": "PRelU"}
_MOVERS = {"Flatten": "Reshape", "Reshape": "Reshape", "Transpose": "Transpose", "Slice": "Slice", "Split": "Slice"}
_POOLINGS = {"MaxPool": "TIDL_MaxPooling", "AveragePool": "TIDL_AveragePooling"}
_WEIGHTED = {"Conv": types.CONVOLUTION, "ConvTranspose": types.DECONVOLUTION, "Gemm": types.INNER_PRODUCT}
_PASSED_OVER = ("Identity", "Dropout", "Cast")
_DECIDED_BY_THE_FLOW = ("unknown-operator", "shifted-window")
"""With these traps, a runtime and the stand-alone importer make different layers."""
_LARGEST_RESIZE = 4
_TRUTH = (
    "For the truth, create TIDL's compile session and run no frame. That takes seconds, and prints each node's place."
)


@dataclass(eq=False)
class _Draft:
    type: str
    name: str | None
    inputs: "list[_Draft]"
    sizes: tuple[int, ...]
    macs_per_element: int = 1
    activation: str = "NoAct"
    details: dict[str, Any] = field(default_factory=dict)


def forecast_layers(model: Model, options: CompileOptions) -> Statement:
    """The model's constants must have been folded."""
    for place, trap in find_traps(model):
        if trap.is_certain or trap.code in _DECIDED_BY_THE_FLOW:
            raise CannotAnswerError(f"There is no forecast, because of {place}. {trap}. `doctor` lists all such nodes.")
    drafts = _Forecaster(model, options).drafts
    return Statement("forecast", model.source, list(_claims(drafts, options.bits)), Covers.LAYERS, is_complete=True)


class _Forecaster:
    def __init__(self, model: Model, options: CompileOptions) -> None:
        self.model, self.options = model, options
        self.drafts: list[_Draft] = []
        self._by_tensor: dict[str, _Draft] = {}
        for tensor in model.inputs:
            data = self._add(types.DATA, tensor.name, [], details={"element_type": tensor.dtype.name})
            self._add(types.DATA_CONVERT, tensor.name, [data]).name = f"{tensor.name}_netFormat"
        self._absorbed: set[int] = set()
        for node in model.up_to(model.outputs).nodes:
            if id(node) not in self._absorbed and node.output[0] not in model.constants:
                self._place(node)
        for name in model.outputs:
            last = self._by_tensor[name]
            self._add(types.DATA, name, [self._as_float(name, last)], details={"is_output": True})
            self._by_tensor[name] = last

    def _as_float(self, output: str, last: _Draft) -> _Draft:
        """A Softmax writes floats itself."""
        if last.type != types.SOFTMAX:
            last.name = last.name and f"{output}_netFormat"
            last = self._add(types.DATA_CONVERT, output, [last])
        last.details["element_type"] = "float32"
        return last

    def _add(self, kind: str, tensor: str, inputs: list[_Draft], **more: Any) -> _Draft:
        self.drafts.append(draft := _Draft(kind, tensor, inputs, self._sizes(tensor), **more))
        self._by_tensor[tensor] = draft
        return draft

    def _sizes(self, tensor: str) -> tuple[int, ...]:
        return tuple(size or 1 for size in self.model.shapes[tensor])

    def _place(self, node: NodeProto) -> None:
        operator, model, tensor = node.op_type, self.model, node.output[0]
        inputs = [self._by_tensor[name] for name in model.variables(node)]
        has_no_constant = len(inputs) == len(node.input)
        if operator in _PASSED_OVER or (operator == "Pad" and self._is_read_by(tensor, "Conv")):
            self._by_tensor[tensor] = inputs[0]
        elif operator in _WEIGHTED and len(inputs) == 1 and (operator == "Gemm" or self._has_a_known_window(node)):
            self._weighted(node, inputs[0])
        elif operator in ("Relu", "Clip") or affine_of(node, 1, model):
            self._batch_norm(node, inputs)
        elif operator in _TABLES or operator == "LeakyRelu":
            self._table(node, inputs)
        elif operator in ("Add", "Mul") and has_no_constant:
            tensor, activation = self._with_activation(tensor)
            self._add(types.ELTWISE, tensor, inputs, activation=activation, details={"is_sum": operator == "Add"})
        elif operator == "Concat" and has_no_constant:
            tensor, activation = self._with_activation(tensor, ["Clip"])
            self._add(types.CONCAT, tensor, inputs, activation=activation)
        elif operator in _POOLINGS or operator == "GlobalAveragePool":
            kernel, stride = attribute(node, "kernel_shape", (0, 0)), attribute(node, "strides", (1, 1))
            details = {"kernel": tuple(kernel), "stride": tuple(stride)}
            pooling = {"pooling": _POOLINGS.get(operator, _POOLINGS["AveragePool"])}
            self._add(types.POOLING, tensor, inputs, macs_per_element=prod(kernel) or 1, details=details | pooling)
        elif operator in ("Resize", "Upsample") and len(inputs) == 1:
            self._resize(tensor, inputs[0])
        elif operator in _MOVERS and len(inputs) == 1:
            for part in node.output:
                self._add(types.long_name(_MOVERS[operator]), part, inputs)
        elif operator == "Softmax" and model.rank(tensor) == 2:
            self._add(types.SOFTMAX, tensor, inputs)
        else:
            raise self._unplaced(node)

    def _unplaced(self, node: NodeProto) -> CannotAnswerError:
        place = f"{node.op_type} {node.name or node.output[0]}"
        return CannotAnswerError(f"There is no forecast, because we cannot place the node {place}. {_TRUTH}")

    def _is_read_by(self, tensor: str, *operators: str) -> bool:
        reader = self.model.sole_reader(tensor)
        return bool(reader and reader.op_type in operators)

    def _has_a_known_window(self, node: NodeProto) -> bool:
        """With more padding than half of the kernel, or with another Pad, TIDL adds layers and makes mistakes."""
        kernel, strides = self.model.constants[node.input[1]].shape[2:], attribute(node, "strides", [1, 1])
        if len(kernel) != 2:
            return False
        if node.op_type == "ConvTranspose":
            enlargement = self._sizes(node.output[0])[-1] / self._sizes(node.input[0])[-1]
            return bool(1 < strides[-1] <= enlargement)
        half = np.subtract(kernel, 1) * attribute(node, "dilations", 1) // 2
        nodes = with_its_pad(node, self.model)
        leading, needed = leading_padding(nodes, self.model), needed_padding(nodes, self.model)
        is_merged = len(nodes) == 1 or not needed.any() or (-(-needed // 2) == np.floor_divide(kernel, 2)).all()
        return bool(is_merged and (leading <= half).all() and (strides != [1, 1] or (needed == 2 * leading).all()))

    def _absorb(self, tensor: str) -> NodeProto:
        [reader] = self.model.readers[tensor]
        self._absorbed.add(id(reader))
        return reader

    def _with_affines(self, tensor: str) -> str:
        while (reader := self.model.sole_reader(tensor)) and affine_of(reader, 1, self.model):
            tensor = self._absorb(tensor).output[0]
        return tensor

    def _with_activation(self, tensor: str, operators: Sequence[str] = ("Relu", "Clip")) -> tuple[str, str]:
        if not self._is_read_by(tensor, *operators):
            return tensor, "NoAct"
        node = self._absorb(tensor)
        return node.output[0], self._saturation(node)

    def _saturation(self, node: NodeProto) -> str:
        low, _ = fold_activation([node], self.model)[1]
        return "RelU" if node.op_type == "Relu" else "Clip" if low >= 0 else "signed Clip"

    def _weighted(self, node: NodeProto, source: _Draft) -> None:
        kind = _WEIGHTED[node.op_type]
        is_a_plain_batch_norm = source.type == types.BATCH_NORM and source.activation == "NoAct"
        if (
            kind == types.CONVOLUTION
            and self.options.folds
            and is_a_plain_batch_norm
            and self._is_read_by(source.name or "", "Conv")
        ):
            self.drafts.remove(source)
            [source] = source.inputs
        tensor = node.output[0] if kind == types.INNER_PRODUCT else self._with_affines(node.output[0])
        tensor, activation = self._with_activation(tensor)
        if kind == types.INNER_PRODUCT or self._follows_a_global_pooling(node, source, tensor):
            draft = self._add(types.INNER_PRODUCT, tensor, [source], macs_per_element=prod(source.sizes[1:]))
        else:
            draft = self._with_a_kernel(node, source, tensor)
        draft.activation = activation

    def _follows_a_global_pooling(self, node: NodeProto, source: _Draft, tensor: str) -> bool:
        """TIDL makes an inner product of such a convolution, at the end of a classifier."""
        is_pooled = source.details.get("pooling") == _POOLINGS["AveragePool"] and prod(source.sizes[2:]) == 1
        is_last = tensor in self.model.outputs or self._is_read_by(tensor, "Flatten", "Reshape", "Softmax")
        return node.op_type == "Conv" and is_pooled and is_last and self._is_read_by(node.input[0], "Conv")

    def _with_a_kernel(self, node: NodeProto, source: _Draft, tensor: str) -> _Draft:
        kind, kernel = _WEIGHTED[node.op_type], self.model.constants[node.input[1]].shape[2:]
        groups, stride = attribute(node, "group", 1), tuple(attribute(node, "strides", (1, 1)))
        if kind == types.CONVOLUTION and kernel == stride == (2, 2):
            kernel = (3, 3)
        if kind == types.DECONVOLUTION and kernel == (3, 3) and self._sizes(tensor)[-1] == 2 * source.sizes[-1]:
            spread = (*source.sizes[:2], *self._sizes(tensor)[2:])
            self.drafts.append(source := _Draft(types.RESIZE, None, [source], spread, macs_per_element=4))
            kind, stride = types.CONVOLUTION, (1, 1)
        # A deconvolution works in another layout.
        if kind == types.DECONVOLUTION and source.type != kind:
            source = self._in_another_layout(source)
        details = {"kernel": kernel, "stride": stride, "groups": groups}
        macs = prod(kernel) * source.sizes[1] // groups
        draft = self._add(kind, tensor, [source], macs_per_element=macs, details=details)
        if kind == types.DECONVOLUTION and not self._is_read_by(tensor, "ConvTranspose"):
            self._by_tensor[tensor] = self._in_another_layout(draft)
        elif stride == (1, 1) and draft.sizes[2:] < source.sizes[2:] and self.options.socs != ("TDA4VM",):
            # TIDL pads the convolution, and cuts the border off.
            self._add(types.CROP, tensor, [draft])
            draft.name, draft.sizes = None, (*draft.sizes[:2], *source.sizes[2:])
        return draft

    def _in_another_layout(self, source: _Draft) -> _Draft:
        """The DataConvert takes the tensor's name, and TIDL makes one up for the layer before it."""
        self.drafts.append(convert := _Draft(types.DATA_CONVERT, source.name, [source], source.sizes))
        source.name = None
        return convert

    def _batch_norm(self, node: NodeProto, inputs: list[_Draft]) -> None:
        if node.op_type == "Relu" and activation_named(inputs[0].activation).is_table:
            raise self._unplaced(node)  # TIDL can drop both layers
        if node.op_type in ("Relu", "Clip"):
            tensor, activation = node.output[0], self._saturation(node)
        else:
            tensor, activation = self._with_activation(self._with_affines(node.output[0]))
        self._add(types.BATCH_NORM, tensor, inputs, activation=activation)

    def _table(self, node: NodeProto, inputs: list[_Draft]) -> None:
        tensor, reader = node.output[0], self.model.sole_reader(node.output[0])
        activation = _TABLES.get(node.op_type) or ("LeakyReLU" if self.options.is_asymmetric else "PRelU")
        gates_its_input = reader and reader.op_type == "Mul" and {*reader.input} == {tensor, node.input[0]}
        if activation == "Sigmoid" and gates_its_input and self.options.firmware >= FIRST_WITH_SILU:
            tensor, activation = self._absorb(tensor).output[0], "SiLU"
        [source] = inputs[0].inputs if inputs[0].type == types.DATA_CONVERT else inputs
        # The asymmetric style clips what makes no difference to the table.
        is_clipped = self.options.is_asymmetric and activation_named(activation).useful_inputs
        if is_clipped and source.activation == "NoAct" and source.type in (*_WEIGHTED.values(), types.ELTWISE):
            source.activation = "signed Clip"
        self._add(types.BATCH_NORM, tensor, inputs, activation=activation)

    def _resize(self, tensor: str, source: _Draft) -> None:
        """TIDL enlarges more than four times in stages."""
        while self._sizes(tensor)[-2] > _LARGEST_RESIZE * source.sizes[-2]:
            sizes = (*source.sizes[:-2], *(_LARGEST_RESIZE * side for side in source.sizes[-2:]))
            self.drafts.append(source := _Draft(types.RESIZE, None, [source], sizes, macs_per_element=4))
        self._add(types.RESIZE, tensor, [source], macs_per_element=4)


def _claims(drafts: list[_Draft], bits: int) -> Iterator[Claim]:
    numbers = {draft: number for number, draft in enumerate(drafts)}
    unsigned: set[_Draft] = set()
    for draft, number in numbers.items():
        passes_on = draft.inputs and draft.type not in types.WITH_WEIGHTS and unsigned.issuperset(draft.inputs)
        if passes_on or draft.activation in ("RelU", "Clip", "Sigmoid") or draft.details.get("element_type") == "uint8":
            unsigned.add(draft)
        facts = {
            "type": draft.type,
            "name": draft.name and Name(draft.name),
            "inputs": tuple(numbers[source] for source in draft.inputs),
            "in_shape": _shape(draft.inputs[0].sizes) if draft.inputs else None,
            "macs": 0 if draft.type in types.WITHOUT_MACS else prod(draft.sizes) * draft.macs_per_element,
            "is_described": True,
        }
        if not draft.details.get("is_output"):
            facts |= {
                "out_shape": _shape(draft.sizes),
                "activation": f"TIDL_{draft.activation.removeprefix('signed ')}",
                "element_type": f"{'uint' if draft in unsigned else 'int'}{bits}",
                "weight_bits": bits if draft.type in types.WITH_WEIGHTS else None,
            }
        yield Claim(number, None, {}, facts | draft.details)


def _shape(sizes: tuple[int, ...]) -> Shape:
    """TIDL fills its axes from the last."""
    if len(sizes) > 4:
        raise CannotAnswerError(f"There is no forecast for a tensor with {len(sizes)} axes. {_TRUTH}")
    batch, channels, height, width = (1, 1, 1, 1, *sizes)[-4:]
    return Shape(batch, 1, 1, channels, height, width)
