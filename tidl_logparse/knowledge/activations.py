"""All that is particular to each of TIDL's activations."""

from collections.abc import Callable
from math import inf, pi, sqrt
from typing import Any, NamedTuple

Function = Callable[[Any], Any]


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
    formula_in_16_bits: Callable[[Any, Function], Any] | None = None
    """What TIDL computes in place of a table, from the input and its own logistic function."""
    wraps_in_16_bits: bool = False
    """Whether a value beyond its output's range wraps around, in place of saturating."""
    fails_in_asymmetric_16_bits: bool = False


_SATURATION = Activation(is_table=False)
_ACTIVATIONS = {
    **dict.fromkeys(("", "NoAct", "RelU", "RelU6", "Clip"), _SATURATION),
    **dict.fromkeys(("LeakyReLU", "PRelU"), Activation(has_one_width=True)),
    **dict.fromkeys(("SiLU", "Logit"), Activation(has_one_width=True, keeps_the_scale=True)),
    **dict.fromkeys(("Swish", "Reciprocal"), Activation(keeps_the_scale=True)),
    "Sigmoid": Activation(
        has_one_width=True,
        useful_inputs=(-6, 6),
        outputs=(-1, 1),
        unsigned_in=("symmetric", "asymmetric"),
        formula_in_16_bits=lambda x, logistic: logistic(x),
    ),
    "Tanh": Activation(
        has_one_width=True,
        useful_inputs=(-4, 4),
        outputs=(-1, 1),
        formula_in_16_bits=lambda x, logistic: 2 * logistic(2 * x) - 1,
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
    "ELU": Activation(has_one_width=True, useful_inputs=(-4, inf)),
    "GELU": Activation(
        useful_inputs=(-5, inf),
        keeps_the_scale=True,
        formula_in_16_bits=lambda x, logistic: x * logistic(2 * sqrt(2 / pi) * (x + 0.044715 * x**3)),
    ),
}
_BY_LOWER_CASE = {name.lower(): activation for name, activation in _ACTIVATIONS.items()}


def activation_named(name: str) -> Activation:
    """TIDL's files differ in the letter case. Any other activation, such as Mish, is a plain table."""
    return _BY_LOWER_CASE.get(name.lower(), Activation())
