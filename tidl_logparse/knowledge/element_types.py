"""TIDL's element types, under numpy's names."""

import re
from collections.abc import Sequence
from functools import cache
from math import prod

# In the order of TIDL's numbers, which have never changed.
_TYPES = {
    "TIDL_UnsignedChar": "uint8",
    "TIDL_SignedChar": "int8",
    "TIDL_UnsignedShort": "uint16",
    "TIDL_SignedShort": "int16",
    "TIDL_UnsignedWord": "uint32",
    "TIDL_SignedWord": "int32",
    "TIDL_SinglePrecFloat": "float32",
    "TIDL_UnsignedDoubleWord": "uint64",
    "TIDL_SignedDoubleWord": "int64",
    "TIDL_Bool": "bool",
    "TIDL_BFloat16": "bfloat16",
}
_NAMES: dict[int | str, str] = dict([*enumerate(_TYPES.values()), *_TYPES.items()])


def element_type(tidl_type: int | str) -> str:
    """From TIDL's number or name for the type. An unknown one stays as TIDL gave it."""
    return _NAMES.get(tidl_type, str(tidl_type))


@cache
def bits_of(name: str | None) -> int | None:
    if name == "bool":
        return 8
    match = re.fullmatch(r"(?:u?int|b?float|complex)(\d{1,3})", name or "")
    return int(match[1]) if match else None


def count_elements(dims: Sequence[int | None] | None) -> int | None:
    return None if dims is None or None in dims else prod(size or 0 for size in dims)


def size_bytes(dims: Sequence[int | None] | None, bits: int | None) -> int | None:
    """A tensor's size without padding."""
    elements = count_elements(dims)
    return elements * bits // 8 if bits and elements is not None else None
