"""Numbers with their units."""

from collections.abc import Sequence
from pathlib import PurePath

from tidl_logparse.tables.schema import Row

MISSING = "-"


def size(size_bytes: float) -> str:
    for unit, step in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if abs(size_bytes) >= step:
            return f"{size_bytes / step:.{1 if abs(size_bytes) >= 10 * step else 2}f} {unit}"
    return f"{size_bytes:.0f} B"


def macs(count: float) -> str:
    if abs(count) >= 1e9:
        return f"{count / 1e9:,.4f} GMAC"
    return f"{count / 1e6:.1f} MMAC" if abs(count) >= 1e6 else f"{count:,.0f} MAC"


def duration(microseconds: float) -> str:
    return f"{microseconds / 1000:,.2f} ms" if abs(microseconds) >= 1000 else f"{microseconds:.1f} µs"


def share(part: float) -> str:
    return "<0.1 %" if 0 < part < 0.0005 else f"{100 * part:.1f} %"


def growth(before: float, after: float) -> str:
    if not before:
        return ""
    percent = 100 * (after - before) / before
    return f"{percent:+.{1 if abs(percent) >= 0.05 else 3}f} %".replace("-", "−")


def dims(sizes: Sequence[int | None] | None) -> str:
    return MISSING if sizes is None else "×".join("?" if it is None else str(it) for it in sizes) or "scalar"


def cell(value: object) -> str:
    """Any value of a table, whole."""
    if isinstance(value, tuple):
        return ", ".join(map(cell, value))
    if isinstance(value, float):
        return f"{value:.9g}"
    return MISSING if value is None else str(value)


def quantisation(tensor: Row) -> str:
    parts = [tensor["element_type"] or "type not given"]
    if tensor["scale"] is not None and (tensor["scale"] != 1 or tensor["zero_point"]):
        parts.append(f"scale {tensor['scale']:.8g}")
    if tensor["zero_point"]:
        parts.append(f"zero point {tensor['zero_point']}")
    return ", ".join(parts)


def layer_number(layer: Row, several_subgraphs: bool) -> str:
    return f"{layer['subgraph']}:{layer['layer']}" if several_subgraphs else str(layer["layer"])


def place(source: str | None, line: int | None, run_name: str) -> str:
    """The file is named only where it is not the one that the user gave."""
    file = PurePath(source).name if source and source != run_name else None
    return " ".join(filter(None, (file, f"line {line}" if line else None)))


def short_names(a: str, b: str) -> tuple[str, str]:
    """The least of two paths that tells them apart."""
    parts = [PurePath(name).parts for name in (a, b)]
    for count in range(1, max(map(len, parts)) + 1):
        first, second = (str(PurePath(*it[-count:])) for it in parts)
        if first != second:
            return first, second
    return f"{PurePath(a).name} (A)", f"{PurePath(b).name} (B)"
