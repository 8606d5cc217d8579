"""`advise`: what to change to make a network faster, the largest saving first."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import pandas as pd

from tidl_logparse.knowledge.catalogue import read_toml
from tidl_logparse.network.build import Build
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.nodes import Node, by_recipe
from tidl_logparse.run import Run, build_of
from tidl_logparse.speed.rules import RULES
from tidl_logparse.speed.times import LayerTimes, best_times
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.schema import Column
from tidl_logparse.wording import counted, listed

COLUMNS = (
    Column("code", "text", "the rule's stable code; for nodes on the Arm, the code of their finding"),
    Column("layers", "integers", "each layer that it concerns, as (subgraph, layer)"),
    Column("time_us", "number", "what those layers take now: measured, else TI's estimate, else our rough one"),
    Column(
        "saving_us", "number", "our estimate of the most that the fix could save; savings overlap, so never add them"
    ),
    Column("cause", "text", "why they are slow"),
    Column("fix", "text", "what to do"),
)
MOST_ROWS = 6
_LEAST_SHARE = 0.02


class Advice(NamedTuple):
    code: str
    title: str
    layers: list[Layer]
    time_us: float | None
    saving_us: float | None
    cause: str
    fix: str
    is_urgent: bool = False
    """Of a cost that no estimate holds, and that is usually the largest."""


def advise(run: Run) -> pd.DataFrame:
    """At most six rows, the largest saving first. Rows whose saving cannot be estimated come last."""
    rows = (
        {column.name: getattr(own, column.name) for column in COLUMNS}
        | {"layers": tuple(layer.key for layer in own.layers)}
        for own in find_advice(run)
    )
    return make_frame(COLUMNS, rows)


def find_advice(run: Run) -> list[Advice]:
    build = build_of(run)
    times = best_times(build, run.overview.est_time_us)
    found = [*_on_the_arm(build), *_of_the_layers(build, times)]
    found.sort(key=lambda own: (-(own.saving_us or 0), not own.is_urgent, -(own.time_us or 0)))
    # Nodes on the Arm have no time to compete with, and are never crowded out.
    kept = sorted(found, key=lambda own: bool(own.layers))[:MOST_ROWS]
    return [own for own in found if own in kept]


@cache
def _texts() -> dict[str, dict[str, str]]:
    return read_toml("advice.toml")


def _of_the_layers(build: Build, times: LayerTimes) -> Iterator[Advice]:
    for code, rule in RULES.items():
        if not (hit := rule(build, times)):
            continue
        time_us = round(sum(times.us[layer] for layer in hit.layers), 1) if times.us and hit.layers else None
        cost_us = time_us if hit.saving_us is None else hit.saving_us
        # Without any time, only what is certain to be costly is told.
        if hit.layers and (
            cost_us < _LEAST_SHARE * times.total_us
            if cost_us is not None
            else code not in ("weights-in-ddr", "all-16-bit")
        ):
            continue
        words = {"layers": counted(len(hit.layers), "layer"), **hit.words}
        cause, fix = (_texts()[code][key].format_map(words) for key in ("cause", "fix"))
        yield Advice(
            code, _texts()[code]["title"], hit.layers, time_us, hit.saving_us and round(hit.saving_us, 1), cause, fix
        )


def _on_the_arm(build: Build) -> Iterator[Advice]:
    """A row for each recipe; those beyond the fourth share one."""
    nodes = build.nodes_with_offload
    inner = _between_offloaded_nodes(nodes, build.network.subgraph_count)
    rows = []
    for (kind, reason), group in by_recipe(nodes).items():
        if inner is None:
            where = "No file says whether that splits the graph."
        elif splitting := len(inner.intersection(group)):
            where = f"{'That' if splitting == len(group) else f'For {splitting} of them, that'} splits the graph, which is costly."
        else:
            where = "That is at an end of the graph, where it usually costs little."
        cause = f"The Arm runs {listed(group)}: {reason.rstrip('.') or 'no file gives the reason'}. {where}"
        rows.append(
            Advice(
                kind.code,
                f"The Arm runs {counted(len(group), 'node')}",
                [],
                None,
                None,
                cause,
                kind.fix,
                inner is None or not inner.isdisjoint(group),
            )
        )
    rows.sort(key=lambda own: not own.is_urgent)
    yield from rows[:3]
    if rest := rows[3:]:
        cause, fix = (" ".join(dict.fromkeys(getattr(own, key) for own in rest)) for key in ("cause", "fix"))
        yield rest[0]._replace(code=rest[0].code if len(rest) == 1 else "nodes-on-arm", cause=cause, fix=fix)


def _between_offloaded_nodes(nodes: list[Node], subgraphs: int | None) -> set[Node] | None:
    """The nodes on the Arm that both follow and feed nodes on TIDL; None if no file tells. Nodes come in their order."""
    if not any(node.readers for node in nodes):
        return set() if subgraphs in (0, 1) else None
    behind: set[Node] = set()
    before: set[Node] = set()
    for node in nodes:
        behind.update(node.readers if node.offloaded or node in behind else ())
    for node in reversed(nodes):
        before.update([node] * any(reader.offloaded or reader in before for reader in node.readers))
    return {node for node in behind & before if node.offloaded is False}
