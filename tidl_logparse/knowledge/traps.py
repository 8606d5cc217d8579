"""The traps that a model can hold for TIDL, and the operators that TIDL has. traps.toml has the texts."""

from typing import NamedTuple

from tidl_logparse.knowledge.catalogue import read_toml

OPERATORS = frozenset({
    "Abs", "Acos", "Add", "ArgMax", "ArgMin", "Asin", "Asinh", "Atan", "AveragePool", "BatchNormalization", "Cast",
    "Clip", "Concat", "Conv", "ConvTranspose", "Cos", "Cosh", "DeformConv", "DepthToSpace", "DequantizeLinear", "Div",
    "Dropout", "Elu", "Erf", "Exp", "Expand", "Flatten", "Floor", "Gather", "Gemm", "GlobalAveragePool", "GridSample",
    "HardSigmoid", "HardSwish", "Identity", "InstanceNormalization", "LayerNormalization", "LeakyRelu", "Log", "MatMul",
    "Max", "MaxPool", "Min", "Mish", "Mul", "Neg", "Pad", "Pow", "PRelu", "QuantizeLinear", "ReduceMax", "ReduceMean",
    "ReduceMin", "ReduceSum", "Relu", "Reshape", "Resize", "ScatterElements", "ScatterND", "Sigmoid", "Sin", "Sinh",
    "Slice", "Softmax", "SpaceToDepth", "Split", "Sqrt", "Squeeze", "Sub", "Sum", "Swish", "Tan", "Tanh", "TopK",
    "Transpose", "Unsqueeze", "Upsample",
})  # fmt: skip
"""The ONNX operators of release 11.2."""


class Trap(NamedTuple):
    code: str
    cause: str
    cure: str
    switch: str | None = None
    is_certain: bool = True
    """Whether it fails or ruins every build of the model."""

    @property
    def fix(self) -> str:
        return self.cure + (f". TI's model optimizer has the switch {self.switch}" if self.switch else "")

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}"


def trap(code: str) -> Trap:
    return Trap(code, **read_toml("traps.toml")[code])
