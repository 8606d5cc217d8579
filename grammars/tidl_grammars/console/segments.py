"""The sections of net.bin, printed after each run of the network compiler.

buf(0), offset(       0), size(  162816)
buf(1), offset(  980160), size( 1751280)
"""

from dataclasses import dataclass

from tidl_grammars.console.router import Grammar
from tidl_grammars.tokens import integer, words


@dataclass(frozen=True)
class Segment:
    segment: int
    offset_bytes: int
    size_bytes: int


segment = words("buf(") + integer + words("), offset(") + integer + words("), size(") + integer + words(")")

SEGMENT = Grammar(r"buf\(\d+\), *off", segment.set_parse_action(lambda found: Segment(*found)), "buffer segment")
