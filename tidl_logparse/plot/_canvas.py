"""What all plots share: the palette, titles, legends and the naming of layers."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import Network
from tidl_logparse.wording import printable, short_names

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, SKY, GREY, INK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#999999", "#222222"
NAMED = 4

_INCHES = (10, 5)
_LONGEST_NAME = 36


def plain(text: str) -> str:
    """Matplotlib would read text between dollar signs as a formula."""
    return printable(text).replace("$", r"\$")


def tail(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :]


def layer_label(network: Network, layer: Layer) -> str:
    number = f"layer {network.label(layer)}"
    return f"{tail(layer.name)} ({number})" if layer.name else number


def network_names(networks: Sequence[Network]) -> list[str]:
    """Of a run and, if there is one, of its baseline."""
    own, *others = map(tail, short_names(*(network.name for network in networks)))
    return [own, *(f"{name} (baseline)" for name in others)]


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_INCHES, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(axis="y", color="#e6e6e6")
    return ax


def finish(ax: Axes, title: str, *notes: str) -> Axes:
    lines = textwrap.wrap(" ".join(filter(None, notes)), 130)
    ax.set_title(plain(title), loc="left", fontweight="bold", pad=8 + 12 * len(lines))
    below_title = {"xycoords": "axes fraction", "xytext": (0, 6), "textcoords": "offset points"}
    ax.annotate("\n".join(map(plain, lines)), (0, 1), va="bottom", fontsize=9, color="#555555", **below_title)  # type: ignore[arg-type]
    if labels := ax.get_legend_handles_labels()[1]:
        columns = 5 if sum(map(len, labels)) < 100 else 2
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=columns, frameon=False, fontsize=9)
    return ax


def legend_label(text: str) -> str:
    """A label that starts with an underscore would be left out."""
    return " " * text.startswith("_") + plain(text)


def name_points(ax: Axes, points: Sequence[tuple[float, float, str]]) -> None:
    """Each name gets a row of its own, in room made above the data, so that none overlaps another."""
    row_height = 0.058
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(ax.get_ylim())
    ax.set_ylim(top=scale.inverted().transform([low + (high - low) / (1 - row_height * len(points))])[0])
    middle = ax.transData.inverted().transform(ax.transAxes.transform((0.5, 0.5)))[0]
    # Outer names stand higher, and point inwards, so that no line crosses a name.
    ordered = sorted(points, key=lambda point: (point[0] > middle, -abs(point[0] - middle)))
    for row, (x, y, text) in enumerate(ordered):
        place = (x, 1 - row_height * (row + 0.5))
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.7, "shrinkA": 0, "shrinkB": 1}
        ax.annotate("", (x, y), place, textcoords=ax.get_xaxis_transform(), arrowprops=line)
        ax.text(
            *place,
            f" {plain(text)} ",
            transform=ax.get_xaxis_transform(),
            ha="left" if x <= middle else "right",
            va="center",
            fontsize=8.5,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0, "alpha": 0.85},
            zorder=5,
        )


def render(draw: Callable[[Axes], object], file_format: str) -> bytes:
    """A plot as a file's content, made without pyplot and so without a display."""
    figure = Figure(figsize=_INCHES, layout="constrained")
    draw(figure.add_subplot())
    content = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(content, format=file_format, dpi=150)
    return content.getvalue()
