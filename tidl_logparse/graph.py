"""`structure`: the usual questions about a network's graph, answered as tables."""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any

import networkx as nx
import pandas as pd

from tidl_logparse.errors import CannotAnswerError
from tidl_logparse.network.layer import Layer
from tidl_logparse.run import Run, RunOrPath, as_run, rows_for
from tidl_logparse.tables.layer_rows import layer_rows
from tidl_logparse.wording import not_found


class Structure:
    """Made by `structure`. Sets of layers are rows of `run.layers`, and sets of tensors are rows of `run.tensors`.

    A method that takes a name raises ValueError, with the nearest names, if no layer has that name.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._network = run.network

    @cached_property
    def graph(self) -> "nx.DiGraph[tuple[int, int]]":
        """A node per layer, keyed `(subgraph, layer)`, with its row as attributes; an edge per tensor read.

        A subgraph's output leads to another's input of the same name. Nodes on the Arm are not in the graph.
        """
        graph = nx.relabel_nodes(self._network.graph, {layer: layer.key for layer in self._network.layers})
        rows = layer_rows(self._network, self._run.timing)
        nx.set_node_attributes(graph, {(row["subgraph"], row["layer"]): row for row in rows})
        return graph  # type: ignore[no-any-return]

    def upstream_of(self, *names: str) -> pd.DataFrame:
        """The named layers, and all that they depend on."""
        return self._rows(self._network.reach(map(self._network.find, names), upstream=True))

    def downstream_of(self, *names: str) -> pd.DataFrame:
        """The named layers, and all that depend on them."""
        return self._rows(self._network.reach(map(self._network.find, names)))

    def stored_layers(self) -> pd.DataFrame:
        """The layers whose output must be stored past the next layer. Data layers do not run, and so are never next."""
        return self._rows(
            layer
            for subgraph in self._network.subgraphs
            for layer, following in pairwise(layer for layer in subgraph.steps if layer.computes)
            if any(reader is not following for reader in layer.readers)
        )

    def broken_links(self) -> pd.DataFrame:
        """The layers that read a tensor which no earlier layer produces."""
        return self._rows(layer for subgraph in self._network.subgraphs for layer, _ in subgraph.broken_links)

    def unconnected(self) -> pd.DataFrame:
        """The inputs and layers whose tensor nothing reads, and the outputs that nothing feeds."""
        return self._rows(layer for subgraph in self._network.subgraphs for layer in subgraph.unconnected())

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
        outputs = self._tensors[self._tensors["role"] == "output"].fillna({"subgraph": 0})
        return next(iter(outputs["name"][outputs["subgraph"] == outputs["subgraph"].max()].dropna()), None)

    def shape_of(self, name: str) -> tuple[int | None, ...] | None:
        """A tensor's sizes, outermost first: in TIDL's network, else in the source model."""
        layers = self._network.named(name)
        shapes: set[tuple[int | None, ...] | None] = {layer.out_shape.dims for layer in layers if layer.out_shape.dims}
        if not shapes and (model := self._run.files.model):
            shapes = {tensor.dims for tensor in model.record.tensors if tensor.name == name}
        if not (shapes or layers):
            raise CannotAnswerError(not_found("tensor", name, self._run.tensors["name"].dropna()))
        if len(shapes) > 1:
            raise CannotAnswerError(f"{name!r} fits tensors of {len(shapes)} different shapes.")
        return next(iter(shapes), None)

    @cached_property
    def _tensors(self) -> pd.DataFrame:
        """TIDL's; or, if the run has none, those of the source model's main graph."""
        tensors = self._run.tensors
        of_tidl = tensors[tensors["origin"] == "tidl"]
        return tensors[tensors["model_graph"].fillna(0) == 0] if of_tidl.empty else of_tidl

    def _rows(self, layers: Iterable[Layer]) -> pd.DataFrame:
        return rows_for(self._run, layers)


def structure(run: RunOrPath) -> Structure:
    """The run's network as a graph."""
    return Structure(as_run(run))


def _largest(table: pd.DataFrame, column: str) -> "pd.Series[Any] | None":
    known = table.dropna(subset=column)
    return None if known.empty else known.iloc[int(known[column].argmax())]
