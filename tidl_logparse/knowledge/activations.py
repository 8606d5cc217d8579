"""All that is particular to each of TIDL's activations."""

from collections.abc import Callable
from math import inf, pi, sqrt
from typing import Any, NamedTuple

FIRST_WITH_SILU = (11, 0, 7)
"""An older firmware gets a Sigmoid and a Mul."""


class Activation(NamedTuple):
    is_table: bool = True
    """Whether TIDL makes a BatchNorm layer of it, and looks its values up. Else the output's type only saturates."""
    has_one_width: bool = False
    """Whether TIDL itself gives its input and its output the same width."""
    useful_inputs: tuple[float, float] | None = None
    """Inputs beyond these bounds make no difference, so an asymmetric build clips the tensor before it to them."""
    outputs: tuple[float, float] = (-inf, inf)
    """Calibration keeps its range within these bounds."""
    unsigned_in: tuple[str, ...] = ()
    """The styles in which its output is unsigned."""
    keeps_the_scale: bool = False
    """Whether the symmetric styles give its output the scale of its input, if the range allows."""
    formula_in_16_bits: Callable[[Any, Callable[..., Any]], Any] | None = None
    """What TIDL computes in place of a table, from the input and its own logistic function."""
    is_interpolated: bool = False
    """Whether its 16-bit table has only 256 straight pieces. AM62A and AM67A have whole tables or formulas."""
    wraps_in_16_bits: bool = False
    """Whether a value beyond its output's range wraps around, in place of saturating."""
    fails_in_asymmetric_16_bits: bool = False
    first_asymmetric_firmware: tuple[int, ...] = (11, 1, 6)
    """For 8 bits. In 16 bits, every table needs 11.1.6."""
    has_a_table_on_am62a: bool = False
    """Otherwise AM62A computes it by an approximation, even in 8 bits."""
    operator: str | None = None
    """An ONNX operator without which a model cannot have it."""


_SATURATION = Activation(is_table=False)
_ACTIVATIONS = {
    **dict.fromkeys(("", "NoAct", "RelU", "RelU6", "Clip"), _SATURATION),
    **dict.fromkeys(("Pow", "Tan"), Activation(has_a_table_on_am62a=True)),
    **dict.fromkeys(
        ("Asin", "Mish", "Log", "Asinh", "Acos"), Activation(is_interpolated=True, has_a_table_on_am62a=True)
    ),
    **dict.fromkeys(("Swish", "Reciprocal"), Activation(keeps_the_scale=True, has_a_table_on_am62a=True)),
    "Abs": Activation(unsigned_in=("asymmetric",), is_interpolated=True),
    "Exp": Activation(unsigned_in=("asymmetric",), has_a_table_on_am62a=True),
    "LeakyReLU": Activation(
        has_one_width=True, first_asymmetric_firmware=(), has_a_table_on_am62a=True, operator="LeakyRelu"
    ),
    "PRelU": Activation(has_one_width=True, first_asymmetric_firmware=(100,), has_a_table_on_am62a=True),
    "SiLU": Activation(
        has_one_width=True,
        keeps_the_scale=True,
        is_interpolated=True,
        first_asymmetric_firmware=(11, 0, 8),
        has_a_table_on_am62a=True,
        operator="Sigmoid",
    ),
    "Logit": Activation(has_one_width=True, keeps_the_scale=True, is_interpolated=True, has_a_table_on_am62a=True),
    "Sigmoid": Activation(
        has_one_width=True,
        useful_inputs=(-6, 6),
        outputs=(-1, 1),
        unsigned_in=("symmetric", "asymmetric"),
        formula_in_16_bits=lambda x, logistic: logistic(x, by_series=True),
        operator="Sigmoid",
    ),
    "Tanh": Activation(
        has_one_width=True,
        useful_inputs=(-4, 4),
        outputs=(-1, 1),
        formula_in_16_bits=lambda x, logistic: 2 * logistic(2 * x) - 1,
        operator="Tanh",
    ),
    "HardSigmoid": Activation(
        has_one_width=True,
        useful_inputs=(-3, 3),
        outputs=(-1, 1),
        unsigned_in=("asymmetric",),
        wraps_in_16_bits=True,
        fails_in_asymmetric_16_bits=True,
    ),
    "HardSwish": Activation(useful_inputs=(-3, inf), wraps_in_16_bits=True),
    "ELU": Activation(has_one_width=True, useful_inputs=(-4, inf), is_interpolated=True, operator="Elu"),
    "GELU": Activation(
        useful_inputs=(-5, inf),
        keeps_the_scale=True,
        first_asymmetric_firmware=(10, 1, 4),
        formula_in_16_bits=lambda x, logistic: x * logistic(2 * sqrt(2 / pi) * (x + 0.044715 * x**3)),
    ),
}
_BY_LOWER_CASE = {name.lower(): activation for name, activation in _ACTIVATIONS.items()}


def activation_named(name: str) -> Activation:
    """TIDL's files differ in the letter case. Any other activation, such as Sqrt, is a plain table."""
    return _BY_LOWER_CASE.get(name.lower(), Activation(is_interpolated=True))
