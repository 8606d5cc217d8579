"""What the memory records and the sections of net.bin hold. TIDL only numbers them."""

from collections.abc import Sequence

SEGMENT_ROLES = {0: "network structure", 1: "weights", 2: "compiler results", 3: "workloads"}

_FIRST_TEN = (
    "handle",
    "creation parameters",
    "L1 work area",
    "L2 work area",
    "L3 work area",
    "layer parameters",
    "layer outputs",
    "feature maps in DDR",
    "reference work area",
    "traces and statistics",
)
_MIDDLE = ("layer structures", "DDR work area", "pre-emption context", "network and weights")
_RELEASE_8 = (*_FIRST_TEN, "compiler output", *_MIDDLE)
_RELEASE_9 = (*_FIRST_TEN, *_MIDDLE, "multi-core sync")
_RELEASE_11 = (*_RELEASE_9, "persistent DDR")
_SMALLEST_NETWORK_BYTES = 4096


def record_roles(sizes: Sequence[int]) -> Sequence[str] | None:
    """The role of each record of a whole table, or None if its layout is not a known one."""
    if len(sizes) == len(_RELEASE_11):
        return _RELEASE_11
    if len(sizes) == len(_RELEASE_9):
        # Two layouts have 15 records. One ends in the network, the other in a few flags.
        return _RELEASE_8 if sizes[-1] > _SMALLEST_NETWORK_BYTES else _RELEASE_9
    return None
