"""A table of layers, with who feeds whom. A layer is known by its position in the table."""

from collections import defaultdict
from functools import cached_property

import pandas as pd

from tidl_logparse.knowledge.layer_types import DATA, DATA_CONVERT
from tidl_logparse.network.requests import spellings
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import Row
from tidl_logparse.wording import not_found


def is_output(layer: Row) -> bool:
    return layer["layer_type"] == DATA and layer["data_id"] is None


def is_input(layer: Row) -> bool:
    return layer["layer_type"] == DATA and layer["data_id"] is not None


def elements(layer: Row) -> int | None:
    """In its output. Older tables lack the two extra axes."""
    n, c, h, w = (layer[f"out_{axis}"] for axis in "nchw")
    return None if None in (n, c, h, w) else int(n * c * h * w * (layer["out_dim1"] or 1) * (layer["out_dim2"] or 1))


class Links:
    def __init__(self, layers: pd.DataFrame) -> None:
        self.rows = rows_of(layers)
        producers = {(row["subgraph"], row["data_id"]): at for at, row in enumerate(self.rows)}
        self.sources = [
            [producers[key] for data_id in row["inputs"] or () if (key := (row["subgraph"], data_id)) in producers]
            for row in self.rows
        ]
        """Each layer's producers, in operand order."""
        self.readers: list[list[int]] = [[] for _ in self.rows]
        for at, sources in enumerate(self.sources):
            for source in dict.fromkeys(sources):
                self.readers[source].append(at)

    @property
    def is_linked(self) -> bool:
        """Only the layer table says who feeds whom."""
        return any(row["inputs"] is not None for row in self.rows)

    @cached_property
    def _named(self) -> dict[str, list[int]]:
        named = defaultdict(list)
        for at, row in enumerate(self.rows):
            if row["name"] and not is_output(row):
                named[row["name"]].append(at)
        return named

    def producers_of(self, name: str, *, as_listed: bool = False) -> list[int]:
        """The layers that make this tensor. In a 16-bit list, a name means the layer before its DataConvert."""
        for spelling in spellings(name) if as_listed else [name, *spellings(name)]:
            if found := self._named.get(spelling):
                # A tensor between two subgraphs is named in both; its true producer wins.
                ranks = {at: (is_input(self.rows[at]), self.rows[at]["layer_type"] == DATA_CONVERT) for at in found}
                return [at for at in found if ranks[at] == min(ranks.values())]
        return []

    def find(self, name: str, *, as_listed: bool = False) -> int:
        """Raises ValueError, with the nearest names, unless exactly one layer has this name."""
        found = self.producers_of(name, as_listed=as_listed)
        if not found:
            numbered = [row["name"] for row in self.rows if str(row["layer"]) == name and row["name"]]
            hint = f"; layer number {name} is named {numbered[0]!r}" if len(numbered) == 1 else ""
            raise ValueError(not_found("layer", name, self._named) + hint)
        if len(found) > 1 and not is_input(self.rows[found[0]]):
            raise ValueError(f"{name!r} fits {len(found)} layers; layer_info.txt, in the artifacts, has whole names")
        return found[0]
