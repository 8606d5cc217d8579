"""Draws pages and tables in the terminal. Text is never read as markup."""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from tidl_logparse.views.page import Block, Grid, Line, Page, Tone, Verbatim, printable

_STYLES: dict[Tone, str] = {"plain": "", "good": "green", "warning": "yellow", "error": "red", "quiet": "dim"}
_LABEL_CELLS = 11
_GAP = 2
_LEAST_CELLS = {"n": 14, "w": 18}


def console() -> Console:
    return Console(soft_wrap=True, markup=False, highlight=False, emoji=False)


def note(text: str) -> None:
    print("\n".join(map(printable, text.split("\n"))), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(_finite(value), indent=2, allow_nan=False, default=lambda number: number.item()))


def _finite(value: object) -> object:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_page(page: Page) -> None:
    out = console()
    # A narrow terminal has no room for a column of labels.
    indent = _LABEL_CELLS if out.width >= 60 else 0
    lines = [*_wrapped(out, page.headline.text, f"bold {_STYLES[page.headline.tone]}", out.width)]
    for section in page.sections:
        margin = indent if section.label else 0
        label = Text(section.label.ljust(margin), "bold")
        if section.label and not margin:
            lines.append(label)
        for block in section.blocks:
            if isinstance(block, Verbatim):
                lines += [Text(printable(line)) for line in block.text.split("\n")]
                continue
            for line in _draw(out, block, out.width - margin):
                lines.append(Text.assemble(label, line) if margin else line)
                label = Text(" " * margin)
    out.print(Text("\n").join(lines))


def print_grid(grid: Grid, width: int) -> None:
    out = console()
    out.print(Text("\n").join(_grid_lines(out, grid, width)))


def fits(grid: Grid, width: int) -> bool:
    """Whether it does so with a third of the width for a name, which keeps most names apart."""
    least = dict.fromkeys(_LEAST_CELLS, width // 3)
    widths = zip(grid.layout, _natural_widths(_cells(grid)), strict=True)
    return sum(min(it, least.get(kind, it)) + _GAP for kind, it in widths) - _GAP <= width


def _draw(out: Console, block: Block, width: int) -> Iterator[Text]:
    if isinstance(block, Line):
        yield from _wrapped(out, block.text, _STYLES[block.tone], width)
    elif isinstance(block, Grid):
        yield from _grid_lines(out, block, width)


def _wrapped(out: Console, text: str, style: str, width: int) -> Iterator[Text]:
    for line in Text(printable(text), style.strip()).wrap(out, max(width, 1), overflow="fold"):
        line.rstrip()
        yield line


def _cells(grid: Grid) -> list[list[str]]:
    return [[printable(text) for text in row] for row in (grid.header, *grid.rows) if row]


def _natural_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _grid_lines(out: Console, grid: Grid, width: int) -> Iterator[Text]:
    rows = _cells(grid)
    widths = _fitted(grid.layout, _natural_widths(rows), width)
    for number, row in enumerate(rows):
        parts = [_cell_lines(out, *it) for it in zip(row, grid.layout, widths, strict=True)]
        for line in zip_longest(*parts, fillvalue=""):
            cells = (_padded(*it) for it in zip(line, grid.layout, widths, strict=True) if it[2])
            yield Text((" " * _GAP).join(cells).rstrip(), "dim" if grid.header and number == 0 else "")


def _fitted(layout: str, widths: list[int], width: int) -> list[int]:
    """Takes room from the widest of the columns that can give some."""
    widths = [min(it, width) if kind in _LEAST_CELLS else it for kind, it in zip(layout, widths, strict=True)]
    for _ in range(sum(it + _GAP for it in widths if it) - _GAP - width):
        spare = {at: widths[at] - _LEAST_CELLS[kind] for at, kind in enumerate(layout) if kind in _LEAST_CELLS}
        if max(spare.values(), default=0) <= 0:
            break
        widths[max(spare, key=spare.__getitem__)] -= 1
    return widths


def _cell_lines(out: Console, text: str, kind: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    if kind == "w":
        return [line.plain for line in _wrapped(out, text, "", width)]
    text = text[-width:]
    while text and cell_len(text) >= width:
        text = text[1:]
    return ["…" + text]


def _padded(text: str, kind: str, width: int) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if kind == "r" else text + padding
