"""The structure of TIDL's network: a networkx graph, and the usual questions about it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import networkx as nx
import pandas as pd

from tidl_logparse.analysis.links import Links, elements, is_input, is_output
from tidl_logparse.knowledge.layer_types import CONSTANT
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import Row
from tidl_logparse.wording import not_found

_Node = tuple[int, int]


class Structure:
    """Made by `structure`. Sets of layers are rows of `run.layers`, and of tensors, rows of `run.tensors`.

    A method that takes a name raises ValueError, with the nearest names, if there is none such.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._links = Links(run.layers)
        self._nodes: list[_Node] = [(row["subgraph"], row["layer"]) for row in self._links.rows]

    @cached_property
    def graph(self) -> "nx.DiGraph[_Node]":
        """A node per layer, keyed `(subgraph, layer)`, with its row as attributes; an edge per tensor read.

        A subgraph's output leads to another's input of the same name. Nodes on the Arm are not in it.
        """
        graph: nx.DiGraph[_Node] = nx.DiGraph()
        layers = list(zip(self._nodes, self._links.rows, self._links.sources, strict=True))
        graph.add_nodes_from((node, row) for node, row, _ in layers)
        graph.add_edges_from((self._nodes[source], node) for node, _, sources in layers for source in sources)
        results = {row["name"]: node for node, row, _ in layers if is_output(row) and row["name"]}
        graph.add_edges_from(
            (results[row["name"]], node)
            for node, row, _ in layers
            if is_input(row) and results.get(row["name"], node)[0] != node[0]
        )
        return graph

    def upstream_of(self, *names: str) -> pd.DataFrame:
        """The named layers, and all that they depend on."""
        return self._reached(self.graph.reverse(copy=False), names)

    def downstream_of(self, *names: str) -> pd.DataFrame:
        """The named layers, and all that depend on them."""
        return self._reached(self.graph, names)

    def stored_layers(self) -> pd.DataFrame:
        """The layers whose output must be stored past the next layer. Data layers do not run, and so are never next."""
        rows = self._links.rows
        running = [at for at, row in enumerate(rows) if not (is_input(row) or is_output(row) or _is_constant(row))]
        running.sort(key=lambda at: (rows[at]["subgraph"], rows[at]["step"] or 0))
        stored = []
        for at, following in zip(running, [*running[1:], None], strict=False):
            if following is not None and rows[following]["subgraph"] == rows[at]["subgraph"]:
                stored += [at] * any(reader != following for reader in self._links.readers[at])
        return self._layers(stored)

    def broken_links(self) -> pd.DataFrame:
        """The layers that read a tensor which no layer produces."""
        links = zip(self._links.rows, self._links.sources, strict=True)
        return self._layers(at for at, (row, sources) in enumerate(links) if len(sources) < len(row["inputs"] or ()))

    def unconnected(self) -> pd.DataFrame:
        """The inputs that nothing reads, and the outputs that nothing feeds."""
        return self._layers(
            at
            for at, row in enumerate(self._links.rows)
            if (is_input(row) and not self._links.readers[at]) or (is_output(row) and not self._links.sources[at])
        )

    def temporary_tensors(self) -> pd.DataFrame:
        """The tensors that are neither inputs, outputs nor constants."""
        return self._tensors[self._tensors["role"] == "intermediate"].reset_index(drop=True)

    def largest_tensor(self) -> "pd.Series[Any] | None":
        """The activation with the most bytes; with the most elements, unless every width is known."""
        tensors = self._tensors[self._tensors["role"] != "constant"]
        return _largest(tensors, "size_bytes" if tensors["size_bytes"].notna().all() else "elements")

    def largest_weight(self) -> "pd.Series[Any] | None":
        """A row of `run.weights` if the source model was read; else of `run.perfsim`, by `weight_bytes`."""
        weights = self._run.weights
        return _largest(self._run.perfsim, "weight_bytes") if weights.empty else _largest(weights, "size_bytes")

    def default_input(self) -> str | None:
        """The name of the first input."""
        return next(iter(self._tensors["name"][self._tensors["role"] == "input"].dropna()), None)

    def default_output(self) -> str | None:
        """The name of the last subgraph's first output."""
        outputs = [row for row in rows_of(self._tensors) if row["role"] == "output"]
        return next((row["name"] for row in outputs if row["subgraph"] == outputs[-1]["subgraph"]), None)

    def shape_of(self, name: str) -> tuple[int | None, ...] | None:
        """A tensor's sizes, outermost first: in TIDL's network, else in the source model."""
        layers = [self._links.rows[at] for at in self._links.producers_of(name)]
        ids = {(layer["subgraph"], layer["data_id"]) for layer in layers if elements(layer) is not None}
        tensors = rows_of(self._run.tensors)
        found = [it for it in tensors if (it["subgraph"], it["data_id"]) in ids] or [
            it for it in tensors if it["name"] == name
        ]
        if not found:
            raise ValueError(not_found("tensor", name, (it["name"] for it in tensors if it["name"])))
        if len({it["dims"] for it in found}) > 1:
            raise ValueError(f"{name!r} fits {len(found)} tensors of different shapes")
        return found[0]["dims"] and tuple(found[0]["dims"])

    @cached_property
    def _tensors(self) -> pd.DataFrame:
        """TIDL's; or, if the run has none, those of the source model's main graph."""
        tensors = self._run.tensors
        own = tensors[tensors["origin"] == "tidl"]
        return tensors[tensors["model_graph"].fillna(0) == 0] if own.empty else own

    def _reached(self, graph: "nx.DiGraph[_Node]", names: Iterable[str]) -> pd.DataFrame:
        starts = [self._nodes[self._links.find(name)] for name in names]
        reached = {node for level in nx.bfs_layers(graph, starts) for node in level}
        return self._layers(at for at, node in enumerate(self._nodes) if node in reached)

    def _layers(self, positions: Iterable[int]) -> pd.DataFrame:
        return self._run.layers.iloc[sorted(positions)].reset_index(drop=True)


def structure(run: Run) -> Structure:
    """The run's network as a graph."""
    return Structure(run)


def _is_constant(layer: Row) -> bool:
    return bool(layer["layer_type"] == CONSTANT)


def _largest(table: pd.DataFrame, column: str) -> "pd.Series[Any] | None":
    known = table.dropna(subset=column)
    return None if known.empty else known.iloc[int(known[column].argmax())]
