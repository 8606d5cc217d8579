"""TIDL's element types, under numpy's names."""

import re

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
}
_BY_NUMBER = dict(enumerate(_TYPES.values()))


def by_number(number: int) -> str:
    """An unknown number stays a number."""
    return _BY_NUMBER.get(number, str(number))


def by_name(tidl_name: str) -> str:
    return _TYPES.get(tidl_name, tidl_name)


def bits_of(element_type: object) -> int | None:
    """The width of a type that has it in its name. Anything else, NA too, has no known width."""
    found = re.fullmatch(r"(?:u?int|b?float|complex)(\d{1,3})", element_type) if isinstance(element_type, str) else None
    return int(found[1]) if found else None
