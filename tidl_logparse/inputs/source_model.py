"""A source model, whichever format it came in. Each format's reader needs an optional extra."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import PurePath
from statistics import median_low
from typing import TYPE_CHECKING, Any

from tidl_logparse.errors import ReadError, import_extra
from tidl_logparse.inputs.file import LFS_POINTER, File

if TYPE_CHECKING:
    from numpy.typing import NDArray

Dims = tuple[int | None, ...]
"""None is a size that is not fixed."""


@dataclass(frozen=True)
class ModelNode:
    graph: int
    node: int
    name: str | None
    op: str
    version: int | None
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class ModelTensor:
    graph: int
    name: str
    role: str
    dims: Dims | None
    element_type: str | None
    scale: float | None = None
    zero_point: int | None = None


@dataclass(frozen=True)
class WeightRange:
    low: float
    high: float
    channel_spread: float | None


@dataclass(frozen=True)
class Weight:
    graph: int
    node: int
    name: str
    dims: Dims | None
    element_type: str | None
    constant: bool
    range: WeightRange | None


@dataclass(frozen=True)
class Model:
    format: str
    nodes: tuple[ModelNode, ...]
    tensors: tuple[ModelTensor, ...]
    weights: tuple[Weight, ...]
    unread_weights: tuple[str, ...] = ()
    versions: tuple[int, ...] = ()
    """An ONNX model's opset and IR version."""


def model_format(file: File) -> str | None:
    return {".onnx": "onnx", ".tflite": "tflite"}.get(PurePath(file.name).suffix.lower())


def read_model(file: File) -> Model:
    name = model_format(file) or "onnx"
    import_extra(name, extra=name)
    reader = import_module(f"{__package__}.{name}_model")
    content = file.read()
    try:
        model: Model = reader.read(file, content)
    except Exception as error:  # protobuf, flatbuffers and numpy each fail in ways of their own
        reason = "a Git LFS pointer" if content.startswith(LFS_POINTER.encode()) else "damaged, or of another format"
        raise ReadError(f"{file.source}: cannot be read as a model in {name} format: the file is {reason}") from error
    return model


def channel_spread(reach: "NDArray[Any]") -> float | None:
    """How much wider the widest channel is than the median one, from each channel's largest magnitude."""
    alive = reach[reach > 0].tolist()  # a pruned channel is exact at any scale
    return max(alive) / median_low(alive) if alive else None


def weight_range(values: "NDArray[Any]", channel_axis: int) -> WeightRange | None:
    import numpy as np

    if values.size == 0 or values.ndim <= channel_axis or not np.isfinite(values).all():
        return None
    reach = np.abs(np.moveaxis(values, channel_axis, 0)).reshape(values.shape[channel_axis], -1).max(axis=1)
    return WeightRange(float(values.min()), float(values.max()), channel_spread(reach))


def along(axis: int, values: "NDArray[Any]") -> list[int]:
    """The shape that lays a vector along one axis of these values."""
    return [-1 if index == axis % values.ndim else 1 for index in range(values.ndim)]


def dequantise(values: "NDArray[Any]", scale: "NDArray[Any]", zero_point: "NDArray[Any]", axis: int) -> "NDArray[Any]":
    """Real values, from a scale and zero point for the whole tensor or for each slice of an axis."""
    shape = along(axis, values)
    real: NDArray[Any] = (values.astype("float64") - zero_point.reshape(shape)) * scale.reshape(shape)
    return real
