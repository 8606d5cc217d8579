"""The layers' full names, in the order of net.bin: layer_info.txt.

    17 16 /backbone/stage1/conv/Conv_output_0
    18 0 images

Low-latency mode adds a column before the name, and TIDL 1.x lacks the first.
An output layer is listed with data id 0, and so with the first input's name.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars.files.format import Format, parse_lines
from tidl_grammars.records import Below
from tidl_grammars.tokens import integer


@dataclass(frozen=True)
class LayerName:
    position: int
    data_id: int
    name: str


name = pp.Regex(r"\S.*").set_parse_action(lambda found: found[0].strip())
_BY_FIELDS = {
    2: (integer + name).set_parse_action(lambda found: LayerName(found[0], found[0], found[1])),
    3: (integer + integer + name).set_parse_action(lambda found: LayerName(*found)),
    4: (integer + integer + integer.suppress() + name).set_parse_action(lambda found: LayerName(*found)),
}


def _parse(text: str) -> Iterator[Below]:
    lines = text.split("\n")
    # A name may be all digits or hold a space, so the commonest count of fields decides.
    [(fields, _)] = Counter(len(line.split()) for line in lines if line.strip()).most_common(1)
    return parse_lines(_BY_FIELDS.get(fields, _BY_FIELDS[3]), enumerate(lines), "layer_info line")


_SIGNATURE = r"\A\s*0 +(?:0 +)?\S.*\s+1 +\S+ *\S.*\s+2 "
FORMAT = Format("layer_info", _SIGNATURE, r"\.layer_info\.txt$", _parse, distinctive=False, per_subgraph=True)
