"""Checks of the files against each other."""

from collections.abc import Iterator

from tidl_grammars.records import Entry, Option, select
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.knowledge.element_types import count_elements
from tidl_logparse.knowledge.option_names import common_name, holds_a_path, split_names
from tidl_logparse.network.facts import Facts
from tidl_logparse.network.files import stated_numbers
from tidl_logparse.wording import counted, listed, short_names


def files_that_disagree(facts: Facts) -> Iterator[Finding]:
    for source, line, other, about, values in facts.left_out:
        name, other_name = short_names(source, other)
        figures = f" ({' against '.join(values)})" if values else ""
        message = f"{name} and {other_name} disagree about {about}{figures}, so {name} is left out"
        yield Finding.of("files-disagree", message, Entry(source, line or 0, None))


def edited_options(facts: Facts) -> Iterator[Finding]:
    """Paths are left out, since packaging a model changes them."""
    ran, packed = _options_in(facts, "result.yaml"), _options_in(facts, "param.yaml")
    differing = {}
    for name, entry in packed.items():
        if name in ran and not holds_a_path(name):
            as_run, as_packed = ran[name].record.value, entry.record.value
            if split_names(as_run.lower()) != split_names(as_packed.lower()):
                differing[name] = f"{common_name(name)} is {as_run or 'empty'} and {as_packed or 'empty'}"
    if differing:
        message = f"result.yaml and param.yaml disagree: {listed(differing.values())}"
        yield Finding.of("options-disagree", message, packed[next(iter(differing))], len(differing))


def widths_not_built(facts: Facts) -> Iterator[Finding]:
    network, asked = facts.network, facts.settings.tensor_bits
    if not any(net.layers for net in network.net_bins):
        return
    # Names that no layer has are a finding of their own.
    names = [request for request in facts.listed_names if request.status != "ignored"]
    if asked and asked != network.tensor_bits:
        message = f"The options ask for {asked} bits, but net.bin has {network.tensor_bits}"
        yield Finding.of("widths-not-built", message, facts.settings.find("tensor_bits"))
    elif names and network.tensor_bits == 8 and network.is_whole and not any(map(network.is_16_bit, network.layers)):
        message = "The options have a 16-bit list, but net.bin is 8-bit throughout"
        yield Finding.of("widths-not-built", message, names[0].place)


def _options_in(facts: Facts, file_name: str) -> dict[str, Entry[Option]]:
    files = (parsed for parsed in facts.files.parsed if parsed.file.name == file_name)
    return {entry.record.name: entry for parsed in files for entry in select(parsed.entries, Option)}


def unused_soc(facts: Facts) -> Iterator[Finding]:
    if facts.contradicts_the_named_soc:
        named = str(facts.assumptions.soc).upper()
        yield Finding.of("soc-not-used", f"The files are for {facts.network.target.name}, so {named} is not assumed")


def assumed_order(facts: Facts) -> Iterator[Finding]:
    names = [files.name for files in facts.network.files.values() if files.name]
    stated = stated_numbers(names, facts.files)
    if len(names) > 1 and (unnumbered := [name for name in names if name not in stated]):
        yield Finding.of("subgraph-order-assumed", f"Subgraphs are numbered in this order: {listed(unnumbered)}")


def source_model(facts: Facts) -> Iterator[Finding]:
    if (model := facts.files.model) is None:
        return
    inputs = [tensor for tensor in model.record.tensors if tensor.graph == 0 and tensor.role == "input"]
    if dynamic := [tensor.name for tensor in inputs if count_elements(tensor.dims) is None]:
        yield Finding.of("dynamic-model-shape", f"The size of input {listed(dynamic)} is not fixed", model.source)
    if unread := model.record.unread_weights:
        message = f"External weights were not read: {listed(unread)}"
        yield Finding.of("weights-not-read", message, model.source, len(unread))
    if facts.partition.mismatch:
        yield Finding.of("model-mismatch", f"The model is not this run's: {facts.partition.mismatch}", model.source)
    if facts.partition.paired_by_order:
        message = "The model's nodes are matched to the runtime's by their order"
        yield Finding.of("node-order-inferred", message, model.source)


def cycles_of_another_network(facts: Facts) -> Iterator[Finding]:
    tables = facts.network.measurements.tables
    if strays := [table for table in tables if table.misfit]:
        has_others = len(strays) < len(tables)
        message = f"{counted(len(strays), 'cycle table')} left out, because {strays[0].misfit}"
        code = "cycles-doubtful" if has_others or not facts.network.files else "files-disagree"
        yield Finding.of(code, message, strays[0].header, len(strays))
