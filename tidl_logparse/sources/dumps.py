"""TIDL's per-layer trace dumps: raw arrays, described only by their names."""

import re
from collections import defaultdict
from dataclasses import dataclass
from math import prod
from pathlib import Path

from tidl_logparse.errors import ReadError

_SIZES = r"_(\d{5,})_(\d{5,})x(\d{5,})(_float\.bin|\.y)$"
# Matched from the right, since the base name may end in a digit. The newer form has two more axes.
_NAMES = (re.compile(rf"(\d{{4}})_(\d{{4}})_(\d{{4}})_(\d{{5}}){_SIZES}"), re.compile(rf"(\d{{4}})_(\d{{5}}){_SIZES}"))
_SUBGRAPH = re.compile(r"subgraph_(\d+)_")


@dataclass(frozen=True)
class Dump:
    path: Path
    subgraph: int | None
    elements: int
    """As its name states."""
    is_float: bool
    """`_float.bin` holds real values; `.y` holds the stored ones."""


def find_dumps(folder: Path) -> dict[int, list[Dump]]:
    """By data id. Raises ReadError if the folder holds none."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise ReadError(f"{folder}: {error.strerror}") from error
    found = defaultdict(list)
    for path in paths:
        if name := next(filter(None, (pattern.search(path.name) for pattern in _NAMES)), None):
            data_id, *sizes, suffix = name.groups()
            subgraph = _SUBGRAPH.search(path.name[: name.start()])
            number = int(subgraph[1]) if subgraph else None
            found[int(data_id)].append(Dump(path, number, prod(map(int, sizes)), suffix != ".y"))
    if not found:
        raise ReadError(f"{folder}: no trace dumps; an inference with debug_level 4 writes them, by default into /tmp")
    return dict(found)
