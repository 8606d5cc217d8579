"""Draws pages and tables in the terminal. Text is never read as markup."""

import io
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, JustifyMethod, RenderableType
from rich.measure import Measurement
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.views.page import Block, Grid, Line, Page, Tone, Verbatim, markdown
from tidl_logparse.wording import printable, shortened

_STYLES: dict[Tone, str] = {"plain": "", "good": "green", "warning": "yellow", "error": "red", "quiet": "dim"}
_LABEL_CELLS = 11
_PROGRESS_SECONDS = 10
_GAP = 2
_NEIGHBOURS = 10
_LEAST_CELLS = 14
"""Of a name, or of text that wraps."""


@dataclass(frozen=True)
class _Name:
    """A cell that is cut where room is short."""

    text: str
    neighbours: Sequence[str]

    def __rich_measure__(self, _console: Console, _options: ConsoleOptions) -> Measurement:
        return Measurement(1, cell_len(self.text))

    def __rich_console__(self, _console: Console, options: ConsoleOptions) -> Iterator[Text]:
        # Some letters take two cells.
        texts = (shortened(self.text, most, self.neighbours) for most in range(options.max_width, 0, -1))
        yield Text(next((text for text in texts if cell_len(text) <= options.max_width), "…"))


def console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def note(text: str) -> None:
    with suppress(CannotAnswerError):
        _write(sys.stderr, "\n".join(map(printable, text.split("\n"))) + "\n")


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A moving bar with the time and the stage, in a terminal. In a log, a new line now and then."""
    out = Console(stderr=True)
    if out.is_terminal:
        stage = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
        with Progress(BarColumn(20), TimeElapsedColumn(), stage, console=out, transient=True, expand=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda text: bar.update(task, description=printable(text))
        return
    last_time = time.monotonic()

    def now_and_then(stage: str) -> None:
        nonlocal last_time
        if time.monotonic() > last_time + _PROGRESS_SECONDS:
            last_time = time.monotonic()
            note(f"{stage} …")

    yield now_and_then


def _write(stream: TextIO | None, text: str) -> None:
    """A reader that has seen enough, such as `head`, does not change the command's exit status."""
    try:
        if stream:
            print(text, end="", file=stream, flush=True)
    except OSError as error:
        assert stream
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # else Python tries again as it exits
        if not isinstance(error, BrokenPipeError):
            raise CannotAnswerError(f"The output cannot be written: {error.strerror}.") from error


def _print_lines(out: Console, lines: list[Text]) -> None:
    out.file = drawn = io.StringIO()  # it has chosen its colours for standard output already
    out.print(Text("\n").join(lines), soft_wrap=True)
    _write(sys.stdout, drawn.getvalue())


def print_json(value: object) -> None:
    text = json.dumps(_finite(value), indent=2, allow_nan=False, default=lambda number: number.item())
    _write(sys.stdout, text + "\n")


def _finite(value: object) -> object:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_page(page: Page, *, as_markdown: bool = False, after_another: bool = False) -> None:
    if as_markdown:
        _write(sys.stdout, markdown(page) + "\n")
        return
    out = console()
    # A narrow terminal has no room for a column of labels.
    indent = _LABEL_CELLS if out.width >= 60 else 0
    lines = _render(out, Text(printable(page.headline.text), f"bold {_STYLES[page.headline.tone]}".strip()), out.width)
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
    if after_another:
        lines.insert(0, Text())
    _print_lines(out, lines)


def print_grid(grid: Grid, width: int) -> None:
    out = console()
    _print_lines(out, _draw(out, grid, width))


def least_width(grid: Grid, flexible_cells: int = _LEAST_CELLS) -> int:
    """The width that a grid needs, if its names and wrapping texts get this many cells each."""
    columns = zip(*filter(None, (grid.header, *grid.rows[: grid.most])), strict=True)
    widths = []
    for kind, column in zip(grid.layout, columns, strict=False):
        widest = max(cell_len(printable(text)) for text in column)
        widths.append(min(widest, flexible_cells) if kind in "nw" else widest)
    return sum(widths) + _GAP * (len(widths) - 1)


def _draw(out: Console, block: Block, width: int) -> list[Text]:
    if isinstance(block, Line):
        return _render(out, Text(printable(block.start), _STYLES[block.tone]), width)
    assert isinstance(block, Grid)
    titles = block.header or [""] * len(block.layout)
    columns = [_column(kind, title) for kind, title in zip(block.layout, titles, strict=True)]
    table = Table(
        *columns, box=None, padding=(0, _GAP, 0, 0), pad_edge=False, show_header=bool(block.header), header_style="dim"
    )
    rows = [list(map(printable, row)) for row in block.rows[: block.most]]
    for number, row in enumerate(rows):
        around = rows[max(number - _NEIGHBOURS, 0) : number + _NEIGHBOURS]
        cells = [
            _Name(text, [other[index] for other in around]) if block.layout[index] == "n" else Text(text)
            for index, text in enumerate(row)
        ]
        table.add_row(*cells)
    # A line that is too long is better than a number that is cut.
    lines = _render(out, table, max(width, least_width(block)))
    if hidden := len(block.rows) - table.row_count:
        lines += _draw(out, Line(f"… and {hidden:,} more; {block.hint}", "quiet"), width)
    return lines


def _column(kind: str, title: str) -> Column:
    justify: JustifyMethod = "right" if kind == "r" else "left"
    return Column(Text(printable(title)), justify=justify, no_wrap=kind in "lr", overflow="fold")


def _render(out: Console, renderable: RenderableType, width: int) -> list[Text]:
    rendered = out.render_lines(renderable, out.options.update(width=max(width, 1), overflow="fold"), pad=False)
    lines = [Text.assemble(*((segment.text, segment.style or "") for segment in line)) for line in rendered]
    for line in lines:
        line.rstrip()
    return lines
