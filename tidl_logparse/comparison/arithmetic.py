"""Whether a build computes in float or in fixed point, and with which steps and ranges, as far as its files tell."""

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import NamedTuple

from tidl_grammars.console.banners import CALIBRATION_MARKS, Mark
from tidl_logparse.findings.quantisation import has_moved, input_ranges
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.knowledge.layer_types import DATA_CONVERT
from tidl_logparse.network.endpoints import Endpoint
from tidl_logparse.network.layer import Range
from tidl_logparse.network.network import Network
from tidl_logparse.run import Run


class MovedRange(NamedTuple):
    name: str
    before: Range
    after: Range


class Arithmetic(str, Enum):
    UNKNOWN = "not known"
    FLOAT = "float"
    UNCALIBRATED = "no fixed-point calibration"
    FIXED = "fixed point"
    """Of widths that no file gives."""
    EIGHT = "8 bits"
    SIXTEEN = "16 bits"
    MIXED = "8 and 16 bits"

    @property
    def is_fixed(self) -> bool:
        return self not in (Arithmetic.UNKNOWN, Arithmetic.FLOAT, Arithmetic.UNCALIBRATED)

    def differs_from(self, other: "Arithmetic") -> bool:
        if Arithmetic.UNKNOWN in (self, other):
            return False
        if self.is_fixed and other.is_fixed:
            return self is not other and Arithmetic.FIXED not in (self, other)
        return self.is_fixed != other.is_fixed


def arithmetic_of(run: Run) -> Arithmetic:
    network = run.network
    log = run.log.compile
    widths = {layer.bits for layer in network.layers if layer.computes} if network.has_widths else set()
    if network.tensor_bits == 32:
        return Arithmetic.FLOAT
    if network.is_16_bit_throughout:
        return Arithmetic.SIXTEEN
    if widths:
        return Arithmetic.MIXED if any(map(network.is_16_bit, network.layers)) else Arithmetic.EIGHT
    if network.tensor_bits or any(one_pass.kind == "fixed" for one_pass in run.log.timeline.passes):
        return Arithmetic.FIXED
    has_ended = log.has_all_verdicts or run.verdict is Verdict.PC_ONLY
    is_whole = log.has_start and has_ended and log.marked(Mark.OPTIMIZATION)
    return Arithmetic.UNCALIBRATED if is_whole and CALIBRATION_MARKS.isdisjoint(log.banners) else Arithmetic.UNKNOWN


def quantised_ends(network: Network, endpoints: Iterable[Endpoint]) -> Iterator[Endpoint]:
    """The inputs and outputs that have a step. Behind a float end, the tensor across its DataConvert has that."""
    for end in endpoints:
        if end.scale and bits_of(end.element_type) in (8, 16):
            yield end
            continue
        converts = (layer for layer in network.layers if layer.type == DATA_CONVERT and layer.producers)
        for convert in converts:
            before = convert.producers[0]
            outer, inner = (before, convert) if end.direction == "input" else (convert, before)
            if outer.name == end.name and inner.scale and inner.bits in (8, 16):
                yield end._replace(element_type=inner.element_type, scale=inner.scale)


def moved_input_ranges(a: Network, b: Network) -> Iterator[MovedRange]:
    """A sign that the calibration frames were preprocessed in another way."""
    earlier = input_ranges(a)
    for name, after in input_ranges(b).items():
        if (before := earlier.get(name)) and has_moved(before, after):
            yield MovedRange(name, before, after)
