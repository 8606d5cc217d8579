"""What each file says about the whole compile, and where two files cannot be of the same one."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import isclose
from typing import Any, NamedTuple

from tidl_grammars.console.banners import Mark
from tidl_grammars.console.results import BenchmarkResult
from tidl_grammars.console.setup import SocFolder, Version
from tidl_grammars.files.partition import AllowedNodes, NodeCount
from tidl_grammars.files.releases import with_stamp
from tidl_grammars.records import Entry, Option, select
from tidl_logparse import wording
from tidl_logparse.inputs.run_files import RunFiles
from tidl_logparse.knowledge import socs
from tidl_logparse.log import Log
from tidl_logparse.network.files import Disagreement
from tidl_logparse.network.network import Network, release_number, total

_WRAPPER_MACS_TOLERANCE = 0.01


class _Fact(NamedTuple):
    label: str
    agree: Callable[[Any, Any], bool]
    show: Callable[[Any], str] = str


_SUBGRAPHS = _Fact("the number of subgraphs", operator.eq)
_OFFLOADED = _Fact("the nodes on TIDL", operator.eq)
_NODES = _Fact("the model's nodes", operator.eq)
_MACS = _Fact("the MACs", partial(isclose, rel_tol=_WRAPPER_MACS_TOLERANCE, abs_tol=1e5), wording.macs)
_TIME = _Fact("the estimated time", partial(isclose, rel_tol=0.01), wording.duration)
_SOC = _Fact("the SoC", lambda a, b: not socs.tools_for(a).isdisjoint(socs.tools_for(b)), socs.in_words)
_RELEASE = _Fact("the release", operator.eq, lambda number: ".".join(map(str, number)))
_BITS = _Fact("tensor_bits", operator.eq)
_IS_FLOAT = _Fact("the arithmetic", operator.eq)

_Said = Iterator[tuple[_Fact, Entry[Any]]]


def disagreements_of_the_whole(files: RunFiles, log: Log, network: Network) -> Iterator[Disagreement]:
    """The layers and the binaries are trusted over the runtime's files, and those over any log or wrapper."""
    first: dict[_Fact, Entry[Any]] = {}
    for fact, said in (*_of_layers(network), *_of_artifacts(files), *_of_wrappers(files, log), *_of_log(log)):
        if not said.record:
            continue
        known = first.setdefault(fact, said)
        if said.source != known.source and not fact.agree(said.record, known.record):
            values = fact.show(said.record), fact.show(known.record)
            yield Disagreement(said.source, said.line, known.source, fact.label, values)
    allowed = files.all(AllowedNodes)
    for subgraph in network.subgraphs:
        if allowed and subgraph.number >= max(len(allowed[0].record.subgraphs), 1):
            about = f"whether there is a subgraph {subgraph.number}"
            yield from (Disagreement(stray.source, None, allowed[0].source, about) for stray in subgraph.statements)


def _of_layers(network: Network) -> _Said:
    for subgraph in network.subgraphs[:1]:
        for statement in subgraph.statements[:1]:
            yield _MACS, Entry(statement.source, 0, network.counted_macs)
        for statement in subgraph.statements:
            if statement.whole.get("est_time_us"):
                yield _TIME, Entry(statement.source, 0, network.est_time_us)
    for files in network.files.values():
        if entry := files.net_bin:
            net = entry.record
            if release := with_stamp(net.stamp):
                yield _RELEASE, _saying(entry, release.number[:2])
            if net.layers:
                yield _IS_FLOAT, _saying(entry, _arithmetic(net.is_float))
            yield from ((_BITS, _saying(entry, option.value)) for option in net.options if option.name == "tensor_bits")
            if net.device is not None:
                yield _SOC, _saying(entry, socs.by_device(net.device, net.cores, _panel(net.options)))


def _of_artifacts(files: RunFiles) -> _Said:
    for allowed in files.all(AllowedNodes)[:1]:
        yield _SUBGRAPHS, _saying(allowed, len(allowed.record.subgraphs))
        yield _OFFLOADED, _saying(allowed, sum(map(len, allowed.record.subgraphs)))
    for count in files.all(NodeCount):
        yield _NODES, _saying(count, count.record.nodes)
    for parsed in files.parsed:
        options = select(parsed.entries, Option)
        for option in options:
            name, value = option.record.name, option.record.value
            if name == "DEVICE_NAME" and re.fullmatch("[0-9]{1,9}", value):
                panel = _panel(entry.record for entry in options)
                yield _SOC, _saying(option, socs.by_device(int(value), matrix_width=panel))
            elif name == "target_device":
                yield _SOC, _saying(option, socs.by_name(value))
            elif name == "tensor_bits" and parsed.file.name == "result.yaml":
                yield _BITS, _saying(option, value)


def _of_wrappers(files: RunFiles, log: Log) -> _Said:
    for result in (*files.all(BenchmarkResult), *log.printed(BenchmarkResult)[-1:]):
        figures = dict(result.record.figures)
        yield _MACS, _saying(result, figures.get("perfsim_gmacs", 0) * 1e9)
        yield _TIME, _saying(result, figures.get("perfsim_time_ms", 0) * 1000)


def _of_log(log: Log) -> _Said:
    for part in (log.compile, log.inference):
        if (offload := part.offload) and not offload.record.preliminary:
            yield _SUBGRAPHS, _saying(offload, offload.record.subgraphs)
            yield _OFFLOADED, _saying(offload, offload.record.offloaded)
            yield _NODES, _saying(offload, total((offload.record.offloaded, offload.record.on_arm)))
    if log.compile.has_all_verdicts and log.compile.has_start:
        verdicts = log.compile.verdicts
        yield _SUBGRAPHS, _saying(verdicts[-1], max(len(verdicts), log.compile.expected_verdicts))
    for version in log.compile.all(Version):
        if version.record.component == "TIDL Tools Version":
            yield _RELEASE, _saying(version, release_number(version.record.version))
    for option in log.compile.all(Option):
        if option.record.name == "tidl_tensor_bits":
            yield _BITS, _saying(option, option.record.value.strip())
    for iteration in log.compile.marked(Mark.ITERATION)[:1]:
        yield _IS_FLOAT, _saying(iteration, _arithmetic(is_float=False))
    for folder in log.compile.all(SocFolder)[:1]:
        yield _SOC, _saying(folder, socs.by_name(folder.record.name))


def _panel(options: Iterable[Option]) -> int | None:
    widths = (option.value for option in options if option.name == "MATPANELSIZE")
    return next((int(width) for width in widths if re.fullmatch("[0-9]{1,9}", width)), None)


def _arithmetic(is_float: bool) -> str:
    return "float" if is_float else "fixed point"


def _saying(place: Entry[Any], value: object) -> Entry[Any]:
    return Entry(place.source, place.line, value)
