"""The kinds of layer. A kind is one class, which holds what it matches, its scales, its arithmetic and its faults.

To add a kind, derive a class from `SimulatedLayer` in base.py, override what differs, and list the class here.
"""

from tidl_logparse.simulation.kinds.activation import LeakyRectifier, TableActivation
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.kinds.joining import Concat, Extreme, MatrixProduct, Product, ReversedByTidl, Sum
from tidl_logparse.simulation.kinds.moving import Conversion, InFloat, InputFromTheArm, Move, Resize
from tidl_logparse.simulation.kinds.normalising import LastSoftmax, LayerNorm, Softmax
from tidl_logparse.simulation.kinds.pooling import Average
from tidl_logparse.simulation.kinds.weighted import BatchNorm, Convolution, InnerProduct

KINDS: tuple[type[SimulatedLayer], ...] = (
    InputFromTheArm,
    Conversion,
    LastSoftmax,
    InFloat,
    LeakyRectifier,
    TableActivation,
    BatchNorm,
    InnerProduct,
    Convolution,
    Sum,
    Extreme,
    ReversedByTidl,
    Product,
    MatrixProduct,
    Concat,
    Average,
    Resize,
    Move,
    Softmax,
    LayerNorm,
)
"""A layer is of the first kind that matches it. A layer that no kind matches ends the answer."""
