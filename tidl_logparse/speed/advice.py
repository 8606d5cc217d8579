"""`advise`: what to change to make a network faster, the largest saving first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tidl_logparse.knowledge.catalogue import read_toml
from tidl_logparse.network.arm import by_cure
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.partition import Node
from tidl_logparse.network.timing import Times
from tidl_logparse.run import Run, RunOrPath, as_run
from tidl_logparse.speed.rules import RULES
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.schema import Column
from tidl_logparse.wording import counted, listed, sentence

if TYPE_CHECKING:
    import pandas as pd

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
LEAST_SHARE = 0.05
_COSTLY_FOR_CERTAIN = ("weights-in-ddr", "all-16-bit")
"""These are told even where no time is known."""


class Advice(NamedTuple):
    code: str
    title: str
    cause: str
    fix: str
    layers: Sequence[Layer] = ()
    time_us: float | None = None
    saving_us: float | None = None
    is_urgent: bool = False
    """Of a cost that no estimate holds, and that is usually the largest."""


def advise(run: RunOrPath) -> "pd.DataFrame":
    """At most six rows, the largest saving first. Rows whose saving cannot be estimated come last."""
    run, rows = as_run(run), []
    run.require_the_named_soc()
    for advice in find_advice(run):
        row = {column.name: getattr(advice, column.name) for column in COLUMNS}
        row["layers"] = tuple(layer.key for layer in advice.layers)
        rows.append(row)
    return make_frame(COLUMNS, rows)


def find_advice(run: Run) -> list[Advice]:
    times = run.timing.of_layers
    candidates = [*_on_the_arm(run), *_of_the_layers(run, times)]
    candidates.sort(key=lambda advice: (-(advice.saving_us or 0), not advice.is_urgent, -(advice.time_us or 0)))
    # Nodes on the Arm have no time to compete with, and are never crowded out.
    kept = sorted(candidates, key=lambda advice: bool(advice.layers))[:MOST_ROWS]
    return [*_without_tidl(run), *(advice for advice in candidates if advice in kept)][:MOST_ROWS]


def _without_tidl(run: Run) -> list[Advice]:
    """If the Arm runs most of the model, no other advice matters as much."""
    codes = ("mostly-on-arm", "nothing-offloaded")
    found = (finding for finding in run.all_findings if finding.kind.effect == "arm_only" or finding.kind.code in codes)
    return [Advice(first.kind.code, first.message, first.kind.cause, first.kind.fix) for first in found][:1]


def _of_the_layers(run: Run, times: Times) -> Iterator[Advice]:
    for code, rule in RULES.items():
        if not (hit := rule(run, times)):
            continue
        # TI rounds each layer's time, so the layers can add up to more than the total.
        layers_us = min(sum(times.us.get(layer, 0) for layer in hit.layers), times.summed_us)
        time_us = round(layers_us, 1) if times.us and hit.layers else None
        saving_us = round(sum(hit.savings_us.values()), 1) or None
        cost_us = saving_us or time_us
        matters = code in _COSTLY_FOR_CERTAIN if cost_us is None else cost_us >= LEAST_SHARE * times.summed_us
        if matters or not hit.layers:
            words = {"layers": counted(len(hit.layers), "layer"), **hit.words}
            texts = read_toml("advice.toml")[code]
            title, cause, fix = (texts[key].format_map(words) for key in ("title", "cause", "fix"))
            yield Advice(code, title, cause, fix, hit.layers, time_us, saving_us)


def _on_the_arm(run: Run) -> Iterator[Advice]:
    """A row for each recipe; those from the fourth on share one."""
    nodes = run.partition.with_offload
    inner = _between_offloaded_nodes(nodes, run.network.subgraph_count)
    rows = []
    for (kind, reason), group in by_cure(nodes).items():
        splitting = None if inner is None else len(inner.intersection(group))
        where = _whether_it_splits(splitting, len(group))
        why = kind.cause if kind.effect == "arm" else sentence(reason.rstrip(".") or "no file gives the reason")
        operators = Counter(f"{node.op or ''} node".strip() for node in group)
        title = f"The Arm runs {listed(counted(count, operator) for operator, count in operators.items())}"
        cause = f"{where} {why} This concerns {listed(group)}."
        rows.append(Advice(kind.code, title, cause, kind.fix, is_urgent=splitting != 0))
    rows.sort(key=lambda advice: not advice.is_urgent)
    yield from rows[:3]
    rest = rows[3:]
    if len(rest) > 1:
        cause = " ".join(dict.fromkeys(advice.cause for advice in rest))
        fix = " ".join(dict.fromkeys(advice.fix for advice in rest))
        yield Advice("nodes-on-arm", "The Arm runs other nodes too", cause, fix, is_urgent=rest[0].is_urgent)
    else:
        yield from rest


def _whether_it_splits(splitting: int | None, nodes: int) -> str:
    if splitting is None:
        return "No file says whether that splits the graph."
    if splitting == 0:
        return "That is at an end of the graph, where it usually costs little."
    if splitting == nodes:
        return "That splits the graph, which is costly."
    return f"For {splitting} of them, that splits the graph, which is costly."


def _between_offloaded_nodes(nodes: list[Node], subgraphs: int | None) -> set[Node] | None:
    """The nodes on the Arm that both follow and feed nodes on TIDL; None if no file tells. Nodes are in order."""
    if not any(node.readers for node in nodes):
        return set() if subgraphs in (0, 1) else None
    behind: set[Node] = set()
    before: set[Node] = set()
    for node in nodes:
        if node.offloaded or node in behind:
            behind.update(node.readers)
    for node in reversed(nodes):
        if any(reader.offloaded or reader in before for reader in node.readers):
            before.add(node)
    return {node for node in behind & before if node.offloaded is False}
