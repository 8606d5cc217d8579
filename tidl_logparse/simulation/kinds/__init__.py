"""The kinds of layer. A kind is one class, which holds what it matches, its scales, its arithmetic and its faults.

To add a kind, derive a class from `SimulatedLayer` in base.py, override what differs, and list the class here.
"""

from tidl_logparse.simulation.kinds.activation import TableActivation
from tidl_logparse.simulation.kinds.approximate import Approximate, Softmax
from tidl_logparse.simulation.kinds.base import SimulatedLayer
from tidl_logparse.simulation.kinds.joining import Concat, MatrixProduct, Product, Sum
from tidl_logparse.simulation.kinds.moving import Conversion, InFloat, IntegerInput, Move, Resize
from tidl_logparse.simulation.kinds.pooling import Average
from tidl_logparse.simulation.kinds.weighted import BatchNorm, Convolution, InnerProduct

KINDS: tuple[type[SimulatedLayer], ...] = (
    IntegerInput,
    Conversion,
    InFloat,
    TableActivation,
    BatchNorm,
    Convolution,
    InnerProduct,
    Sum,
    Product,
    MatrixProduct,
    Concat,
    Average,
    Resize,
    Move,
    Softmax,
    Approximate,
)
"""A layer is of the first kind that matches it."""
