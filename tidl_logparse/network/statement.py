"""What one file claims about the layers of one subgraph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

Fields = Mapping[str, Any]
"""By the names of a Layer's fields. None stands for what the file does not say."""


class Name(NamedTuple):
    text: str
    may_be_cut: bool = False


class Claim(NamedTuple):
    """What one row says about one layer."""

    key: int | None
    """The layer's number or data id; None for an output layer that the file does not number."""
    line: int | None
    checked: Fields
    """Files of one compile must agree on these. A name that is no field of a Layer serves only that comparison."""
    details: Fields


class Covers(Enum):
    """What a file has a row for, unless it is cut short."""

    LAYERS = "layers"
    TENSORS = "tensors"
    SOME = "some"


@dataclass(frozen=True)
class Statement:
    """All that one file says about one subgraph."""

    what: str
    source: str
    claims: list[Claim]
    covers: Covers = Covers.SOME
    by_data_id: bool = False
    is_complete: bool = False
    """Whether the file itself shows that it lacks no layer."""
    order: Sequence[int] = ()
    """The layers' numbers in the order of execution."""
    whole: Fields = field(default_factory=dict)
    """About the subgraph."""
