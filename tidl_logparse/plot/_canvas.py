"""What all plots share: the palette, titles, legends and the naming of layers."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.transforms import ScaledTranslation

from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.network.partition import Node
from tidl_logparse.run import as_run
from tidl_logparse.wording import as_name, printable, short_names, shortened

# A colour has one meaning in every plot. They are from Okabe and Ito's palette, for colour-blind readers.
ORDINARY = "#0072B2"
"""This run's figure, where nothing below applies: TI's estimate, 8 bits, MSMC."""
MEASURED = "#009E73"
BASELINE = "#999999"
BASELINE_MEASURED = "#666666"
IN_L2 = "#56B4E9"
IN_DDR = "#D55E00"
WEIGHTS = "#E69F00"
SIXTEEN_BITS = "#CC79A7"
FLOAT = "#D9CB2B"
INK = "#222222"
NOT_KNOWN = "#C8BBA8"
NAMED = 4

_INCHES = (10, 5)
_OUR_FIGURE = "tidl-logparse"
_LONGEST_NAME = 36
_LINK = re.compile(r'<a xlink:href="#(layer-[\w-]+)"[^>]*>')
_Plot = TypeVar("_Plot", bound=Callable[..., Axes])


def taking_paths(plot: _Plot) -> _Plot:
    """Lets a path stand for the run, and for the baseline."""

    @wraps(plot)
    def call(run: Any, *arguments: Any, **options: Any) -> Axes:
        if options.get("baseline") is not None:
            options["baseline"] = as_run(options["baseline"])
        return plot(as_run(run), *arguments, **options)

    return cast(_Plot, call)


def plain(text: str) -> str:
    """Matplotlib would read text between dollar signs as a formula."""
    return printable(text).replace("$", r"\$")


def tail(name: str) -> str:
    return shortened(name, _LONGEST_NAME)


def layer_label(network: Network, layer: Layer) -> str:
    number = f"layer {network.label(layer)}"
    return f"{tail(as_name(layer.name))} ({number})" if layer.name else number


def anchor(layer: Layer | Node, *, only_in_baseline: bool = False) -> str:
    """The id of the row in the report, of a layer or of a node on the Arm."""
    if isinstance(layer, Node):
        return f"layer-arm-{layer.node}"
    prefix = "layer-baseline" if only_in_baseline else "layer"
    return f"{prefix}-{layer.subgraph}-{layer.number}"


def with_inert_links(svg: str) -> str:
    """As real links, a plot's bars would be thousands of stops for the Tab key, and lead nowhere in a file."""
    return _LINK.sub(r'<a data-layer="\1">', svg)


def network_names(networks: Sequence[Network]) -> list[str]:
    """Of a run and, if there is one, of its baseline."""
    of_the_run, *of_baselines = map(tail, short_names(*(network.name for network in networks)))
    return [of_the_run, *(f"{name} (baseline)" for name in of_baselines)]


def axes(ax: Axes | None, rows: int | None = None) -> Axes:
    """A figure of ours is made no taller than a plot with this many `rows` needs."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_INCHES, layout="constrained", gid=_OUR_FIGURE).add_subplot()
    if rows and isinstance(ax.figure, Figure) and ax.figure.get_gid() == _OUR_FIGURE:
        ax.figure.set_figheight(min(1.8 + 0.4 * rows, _INCHES[1]))
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(axis="x" if rows else "y", color="#e6e6e6")
    return ax


def finish(ax: Axes, title: str, *notes: str) -> Axes:
    lines = textwrap.wrap(" ".join(filter(None, notes)), 130)
    ax.set_title(plain(title), loc="left", fontweight="bold", pad=8 + 12 * len(lines))
    below_title: dict[str, Any] = {"xycoords": "axes fraction", "xytext": (0, 6), "textcoords": "offset points"}
    ax.annotate("\n".join(map(plain, lines)), (0, 1), va="bottom", fontsize=9, color=INK, **below_title)
    if labels := ax.get_legend_handles_labels()[1]:
        columns = 6 if sum(map(len, labels)) < 100 else 2
        below = ax.transAxes + ScaledTranslation(0, -0.45, ax.figure.dpi_scale_trans)
        ax.legend(
            loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, ncols=columns, frameon=False, fontsize=9
        )
    return ax


def legend_label(text: str) -> str:
    """A label that starts with an underscore would be left out."""
    label = plain(text)
    return f" {label}" if label.startswith("_") else label


class Named(NamedTuple):
    x: float
    y: float
    text: str
    anchor: str | None = None


def name_points(ax: Axes, points: Sequence[Named]) -> None:
    """Each name gets a row of its own, in room made above the data, and its line gets a column of its own."""
    row_height = 0.058
    least_gap = 0.022
    letter_width = 0.007
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(ax.get_ylim())
    ax.set_ylim(top=scale.inverted().transform([low + (high - low) / (1 - row_height * len(points))])[0])
    to_share = ax.transData + ax.transAxes.inverted()
    placed = [(to_share.transform((point.x, point.y))[0], *point) for point in points]
    # Outer names stand higher and point to the widest gap that leaves them room, so that no line crosses a name.
    room = min(letter_width * max((len(point.text) for point in points), default=0), 0.5)
    gaps = pairwise([-1, *sorted(share for share, *_ in placed), 2])
    split = min((left - right, left) for left, right in gaps if left <= 1 - room and right >= room)[1]
    placed.sort(key=lambda point: (point[0] > split, -abs(point[0] - split), point[2]))
    from_edge = {True: -1.0, False: -1.0}
    for row, (share, x, y, text, link) in enumerate(placed):
        is_left = bool(share <= split)
        from_edge[is_left] = max(share if is_left else 1 - share, from_edge[is_left] + least_gap)
        place = (from_edge[is_left] if is_left else 1 - from_edge[is_left], 1 - row_height * (row + 0.5))
        line = {"arrowstyle": "-", "color": INK, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 1}
        ax.annotate("", (x, y), place, textcoords="axes fraction", arrowprops=line)
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        side = "left" if is_left else "right"
        name = ax.text(*place, f" {plain(text)} ", transform=ax.transAxes, ha=side, va="center", bbox=box, zorder=5)
        name.set(fontsize=8.5, url=link and f"#{link}")


def render(draw: Callable[[Axes], object], file_format: str) -> bytes:
    """A plot as a file's content, made without pyplot and so without a display. In an SVG, text stays text."""
    figure = Figure(figsize=_INCHES, gid=_OUR_FIGURE)
    draw(figure.add_subplot())
    content = io.BytesIO()
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        TightLayoutEngine(pad=0.5).execute(figure)  # once: a figure that keeps an engine is drawn twice
        figure.savefig(content, format=file_format, dpi=150 if file_format == "png" else 72)
    return with_inert_links(content.getvalue().decode()).encode() if file_format == "svg" else content.getvalue()
