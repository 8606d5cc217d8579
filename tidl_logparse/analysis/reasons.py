"""Asked against got: why each 16-bit layer is so, and what an ignored name may have meant."""

from tidl_logparse.analysis.widening import Rules
from tidl_logparse.knowledge.element_types import bits_of
from tidl_logparse.knowledge.layer_types import CONVERTED_SUFFIX, DATA
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import Row
from tidl_logparse.wording import nearest


def is_16_bit_throughout(run: Run) -> bool:
    if run.overview.tensor_bits is not None:
        return run.overview.tensor_bits == 16
    widths = set(run.layers["weight_bits"].dropna())
    if not widths:
        return any((it["name"], it["value"]) == ("DATATYPE", "1") for it in rows_of(run.options))
    return widths == {16} and not any(bits_of(it) == 8 for it in run.layers["element_type"][run.layers["macs"] > 0])


def requests_with_hints(run: Run) -> list[Row]:
    """The rows of `run.requests`, each with `nearest`: for an ignored name, the real ones that it may have meant."""
    names = [name.removesuffix(CONVERTED_SUFFIX) for name in run.layers["name"].dropna()]
    # The deny lists take the names of nodes, and users give those here too.
    outputs = {row["name"]: row["outputs"] or () for row in rows_of(run.nodes)}

    def hints(name: str) -> list[str]:
        return [output for output in outputs.get(name, ()) if output in names] or nearest(name, names)

    return [
        {**row, "nearest": hints(row["name"]) if row["status"] == "ignored" else []} for row in rows_of(run.requests)
    ]


def asked_for(run: Run, rules: Rules, widens: str) -> list[int]:
    """The positions of the layers that one of the run's own lists names."""
    asked = {(row["subgraph"], row["layer"]) for row in rows_of(run.requests) if row["widens"] == widens}
    return [at for at, row in enumerate(rules.links.rows) if (row["subgraph"], row["layer"]) in asked]


def wide_layers(run: Run) -> list[Row]:
    """The rows of `run.layers` with a 16-bit output or 16-bit weights, each with its `reason`."""
    if run.layers.empty:
        return []
    rules = Rules(run)
    rows = rules.links.rows
    outputs, weights = asked_for(run, rules, "output"), asked_for(run, rules, "weights")
    searched = [at for at, row in enumerate(rows) if row["chosen_by_search"]]
    wide_outputs = {at for at, row in enumerate(rows) if bits_of(row["element_type"]) == 16}
    spread = rules.plan(outputs + searched).outputs
    readers = {reader for at in wide_outputs for reader in rules.links.readers[at]}
    causes = {
        "whole network": set(range(len(rows))) if is_16_bit_throughout(run) else set(),
        "asked for": {*outputs, *(at for at in weights if at not in wide_outputs)},
        "chosen by the search": set(searched),
        "widened by a neighbour": spread | (readers - wide_outputs),
        "not in the files": set(range(len(rows))),
    }
    return [
        {**row, "reason": next(reason for reason, layers in causes.items() if at in layers)}
        for at, row in enumerate(rows)
        if row["layer_type"] != DATA and (at in wide_outputs or row["weight_bits"] == 16)
    ]
