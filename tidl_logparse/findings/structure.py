"""Checks of the network itself: its links, its nodes on the Arm, and its 16-bit layers."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.network.arm import by_cure, share_of_macs_on_the_arm
from tidl_logparse.network.facts import Facts
from tidl_logparse.network.harms import harms_of_the_build
from tidl_logparse.wording import counted, listed, share

_MOST_SUBGRAPHS_ADVISED = 4
_MOST_MACS_ON_THE_ARM = 0.5
_UNCONNECTED = (
    ("Nothing reads the input at", ["input"]),
    ("Nothing reads the result of", ["intermediate", "constant"]),
    ("Nothing feeds the output at", ["output"]),
)


def links(facts: Facts) -> Iterator[Finding]:
    for subgraph in facts.network.subgraphs:
        if broken := subgraph.broken_links:
            text = listed(f"layer {layer.number} reads data id {data_id}" for layer, data_id in broken)
            yield Finding.of("broken-link", f"No earlier layer produces a tensor: {text}", broken[0][0], len(broken))
        unconnected = subgraph.unconnected()
        for what, roles in _UNCONNECTED:
            if layers := [layer for layer in unconnected if layer.role in roles]:
                numbers = listed(layer.number for layer in layers)
                yield Finding.of("unconnected", f"{what} layer {numbers}", layers[0], len(layers))


def nodes_on_the_arm(facts: Facts) -> Iterator[Finding]:
    """One finding for all nodes on the Arm, and one for each recipe."""
    groups = by_cure(facts.partition.with_offload)
    texts = {
        (kind, reason): f"{reason or 'no file gives the reason'} ({listed(group)})"
        for (kind, reason), group in groups.items()
    }
    if on_arm := [node for group in groups.values() for node in group]:
        message = f"{counted(len(on_arm), 'node')} on the Arm: {'; '.join(texts.values())}"
        finding = Finding.of("nodes-on-arm", message, on_arm[0].place, len(on_arm))
        if cured := [kind.code for kind, _ in groups if kind.effect == "arm"]:
            fix = f"See the cure for each reason: {listed(dict.fromkeys(cured))}."
            finding = replace(finding, kind=replace(finding.kind, fix=fix))
        yield finding
    for (kind, reason), group in groups.items():
        if kind.effect == "arm":
            yield Finding.of(kind.code, f"On the Arm: {texts[kind, reason]}", group[0].place, len(group))


def mostly_on_the_arm(facts: Facts) -> Iterator[Finding]:
    """By the MACs where the model gives them, since a detector's tail has many nodes and little work."""
    on_tidl, on_arm = facts.partition.on_tidl, facts.partition.on_arm
    if not (on_tidl and on_arm):
        return
    nodes = f"{on_arm:,} of {counted(on_arm + on_tidl, 'node')}"
    model = facts.files.model
    if model and (macs := share_of_macs_on_the_arm(model.record, facts.partition.nodes)) is not None:
        if macs > _MOST_MACS_ON_THE_ARM:
            yield Finding.of("mostly-on-arm", f"The Arm runs {nodes}, with {share(macs)} of the model's MACs")
    elif on_arm > on_tidl:
        yield Finding.of("mostly-on-arm", f"The Arm runs {nodes} ({share(on_arm / (on_arm + on_tidl))})")


def many_subgraphs(facts: Facts) -> Iterator[Finding]:
    if (count := facts.network.subgraph_count or 0) > _MOST_SUBGRAPHS_ADVISED:
        yield Finding.of("many-subgraphs", f"The model is cut into {count} subgraphs")


def sixteen_bit_lists(facts: Facts) -> Iterator[Finding]:
    by_code = defaultdict(list)
    for harm in harms_of_the_build(facts.network):
        by_code[harm.code].append(harm)
    for code, (first, *others) in by_code.items():
        likewise = f"; likewise layer {listed(facts.network.label(harm.layer) for harm in others)}" if others else ""
        yield Finding.of(code, first.message + likewise, first.layer, 1 + len(others))
    if ignored := {request.name: request for request in facts.listed_names if request.status == "ignored"}:
        message = f"TIDL ignored {counted(len(ignored), 'name')} in the 16-bit lists: {listed(ignored)}"
        yield Finding.of("ignored-16bit-names", message, next(iter(ignored.values())).place, len(ignored))
