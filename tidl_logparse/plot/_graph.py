"""The network as a graph, laid out by Graphviz."""

import shutil
import subprocess
from collections.abc import Iterator

from matplotlib.colors import LinearSegmentedColormap, to_hex

from tidl_logparse import wording
from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.knowledge.layer_types import short_name
from tidl_logparse.network.arm import arm_links, on_the_arm
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.network import GET_LAYERS, Network
from tidl_logparse.network.partition import Node
from tidl_logparse.network.timing import Basis
from tidl_logparse.plot import _canvas as canvas
from tidl_logparse.run import Run

_MOST_LAYERS = 2000
_MOST_SECONDS = 120
_SHADES = LinearSegmentedColormap.from_list("work", ["#fdfdfd", canvas.ORDINARY])
_CUT = "Draw a part with --upstream-of or --downstream-of."


def draw_graph(run: Run, layers: list[Layer], file_format: str) -> bytes:
    network = run.network
    if not network.is_linked:
        raise CannotAnswerError(f"No file says which layer feeds which. {GET_LAYERS}")
    if not layers:
        raise CannotAnswerError("No layer lies between the named layers.")
    if len(layers) > _MOST_LAYERS:
        raise CannotAnswerError(f"A graph holds {_MOST_LAYERS:,} layers at most. {_CUT}")
    if not (program := shutil.which("dot")):
        install = "Install it with `sudo apt install graphviz`, or from graphviz.org."
        raise CannotAnswerError(f"The graph is drawn by Graphviz, and its program `dot` was not found. {install}")
    source = "\n".join(_dot_source(run, layers)).encode()
    try:
        command = [program, f"-T{file_format}"]
        drawn = subprocess.run(command, input=source, capture_output=True, timeout=_MOST_SECONDS, check=True).stdout
    except subprocess.TimeoutExpired as error:
        raise CannotAnswerError(f"Graphviz did not finish in {_MOST_SECONDS} seconds. {_CUT}") from error
    except subprocess.CalledProcessError as error:
        raise CannotAnswerError(f"Graphviz failed: {error.stderr.decode(errors='replace').strip()}") from error
    return canvas.with_inert_links(drawn.decode()).encode() if file_format == "svg" else drawn


def _label(*lines: str) -> str:
    """Graphviz would read backslashes as commands, and ampersands as entities."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(wording.printable(line).translate(escapes) for line in lines if line) + '"'


def _dot_source(run: Run, layers: list[Layer]) -> Iterator[str]:
    network = run.network
    times = run.timing.of_layers
    has_times = times.basis is not Basis.ROUGH
    work = times.us if has_times else {layer: layer.macs or 0 for layer in network.layers}
    most = max(work[layer] for layer in layers) or 1
    show = wording.duration if has_times else wording.macs
    measure = f"time ({times.basis.value})" if has_times else "MACs"
    title_lines = [canvas.network_names([network])[0], f"A darker layer has more {measure}."]
    if any(network.is_16_bit(layer) for layer in layers):
        title_lines.append("A thick pink border marks a 16-bit layer.")
    nodes = run.partition.with_offload
    is_whole = len(layers) == len(network.layers) and len(layers) + len(on_the_arm(nodes)) <= _MOST_LAYERS
    links = arm_links(network, nodes) if is_whole else []
    arm_nodes = on_the_arm(nodes) if links else []
    if arm_nodes:
        title_lines.append("A dashed orange box is a node on the Arm.")
    title = _label(*title_lines)
    # The limits on the search for a layout keep a long network from taking minutes.
    yield f"digraph network {{ graph [label={title} labelloc=t fontname=Helvetica ranksep=0.22 nslimit=8 mclimit=0.5]"
    yield "node [shape=box style=filled fontname=Helvetica fontsize=10 height=0.3]; edge [arrowsize=0.6 color=gray45]"
    ids = {part: node_id for node_id, part in enumerate([*layers, *arm_nodes])}
    yield from (f"{ids[node]} [{_arm_node(node)}]" for node in arm_nodes)
    for node_id, layer in enumerate(layers):
        amount = show(work[layer]) if work[layer] else ""
        node = f"{node_id} [{_node(network, layer, work[layer] / most, amount)}]"
        frame = f'subgraph cluster_{layer.subgraph} {{ label="subgraph {layer.subgraph}"; color=gray45; {node} }}'
        yield frame if len(network.subgraphs) > 1 or arm_nodes else node
    for source, reader in (*network.graph.edges, *links):
        if source in ids and reader in ids:
            yield f"{ids[source]} -> {ids[reader]}"
    yield "}"


def _arm_node(node: Node) -> str:
    label = _label(f"Arm: {node.op or f'node {node.node}'}", canvas.tail(wording.as_name(node.name or "")))
    look = 'style="filled,dashed" fillcolor="#fde9c8" fontcolor="#010101" color="#b36b00" penwidth=2'
    return f'label={label} {look} URL="#{canvas.anchor(node)}"'


def _node(network: Network, layer: Layer, share: float, amount: str) -> str:
    if layer.computes:
        what = network.describe(layer)
    else:
        shape_text = "" if layer.is_output else wording.dims(layer.out_shape.dims)
        what = f"{layer.role} {shape_text}"
    figures = wording.listed(filter(None, (layer.element_type, amount)))
    name = canvas.tail(wording.as_name(layer.name or short_name(layer.type or "")))
    label = _label(f"{network.label(layer)}: {name}", what, figures)
    # No shade is so dark that black text is hard to read.
    shade = f'fillcolor="{to_hex(_SHADES(0.72 * float(share)))}" fontcolor="#010101"'
    border = f'color="{canvas.SIXTEEN_BITS}" penwidth=3' if network.is_16_bit(layer) else "color=gray45"
    shape = "" if layer.computes else 'style="filled,rounded"'
    return f'label={label} {shade} {border} {shape} URL="#{canvas.anchor(layer)}"'
