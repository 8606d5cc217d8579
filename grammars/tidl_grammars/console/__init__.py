"""The grammars of console output, and the registry that makes one parser of them."""

import re
from dataclasses import dataclass
from itertools import islice

import pyparsing as pp

from tidl_grammars.cleaning import PREFIX, begins_many_lines, without_colours, without_prefixes
from tidl_grammars.console import (
    banners,
    cycles,
    io_tensors,
    layer_table,
    layer_trace,
    memrecs,
    messages,
    offload,
    progress,
    results,
    segments,
    setup,
)
from tidl_grammars.console.router import END_OF_LINE, Grammar, Router, Search
from tidl_grammars.records import Entry, select

_PREFIXED = object()
_MOST_PREFIXES_TRIED = 5


@dataclass(frozen=True)
class UnknownPrefix:
    """Text before something that TIDL prints at the start of a line."""

    text: str


_LINE_STARTS = re.compile(
    r"={5,} (?:\[|Subgraph)|\d+\|TIDL_|Num of Layer Detected|Layer, *Layer Cycles|\| *Node *\| *Node Name"
    r"|(?:tidl_tools_path|tidl_tensor_bits) += |MemRecNum +,"
)


def _before_a_line_start(found: pp.ParseResults) -> list[UnknownPrefix]:
    start = _LINE_STARTS.search(found[0], 0, 500)
    prefix = found[0][: start.start()].strip() if start else ""
    return [UnknownPrefix(prefix)] if prefix else []


BLOCKS = (
    layer_trace.TRACE,
    layer_table.ROWS,
    memrecs.RECORD_TABLE,
    memrecs.BYTE_TABLE,
    memrecs.TOTAL,
    progress.BARS,
    cycles.ROWS,
    offload.REJECTED_TABLE,
    setup.OPTION_DUMP,
    messages.TRACEBACK,
    # Lines that are new in each iteration. Whole, they need no search for other records.
    banners.WHOLE_ITERATION,
    io_tensors.WHOLE_OUTPUT_LINE,
)
LINES = (
    Grammar(f"^{PREFIX}", pp.Empty().set_parse_action(lambda: _PREFIXED)),
    Grammar("", pp.Regex(".+").set_parse_action(_before_a_line_start), search=_LINE_STARTS.search),
    layer_table.COUNT,
    layer_table.TOTAL,
    layer_table.BROKEN_ROW,
    memrecs.BROKEN_ROW,
    segments.SEGMENT,
    io_tensors.TENSOR,
    banners.MODEL_CHECK,
    *banners.BANNERS,
    progress.GLUED_BAR,
    *cycles.LINES,
    *offload.COUNTS,
    offload.REJECTED_LINE,
    *setup.LINES,
    results.RESULT,
)

_ADDRESS = "0x[0-9a-f]+"
# Lines of every pass or frame that say nothing. A run of them is passed over in one step.
_CHATTER = (
    rf"TIDL_\w+ is \w+ with handle : {_ADDRESS}(?: - Copying handle of size \d+ from {_ADDRESS} to {_ADDRESS})?"
    r"(?: =+\] 100 %)?",
    rf"\d+, +\d+\.\d+ {_ADDRESS}",
    r"VX_ZONE_INFO: \[\w+:\d+\] (?:Added target|registered kernel \S+ on target) [\w-]+",
    r"-{20,}",
    r"Num\|TIDL Layer Name +\|[\w #|]+",
    r"worstCaseDelay for Pre-emption is [\d.]+|Empty prototxt path, running calibration|Instance created for +\S+\.txt",
    "TIDL_RT: Set default TIDLRT tensor done|Skipping static gen-set function|Network File Read done|Calling algAlloc",
    "TIDL init call from ivision API|Freeing memory for user provided Net",
    *memrecs.HEADINGS,
)


def log_parser(find_message: Search) -> Router:
    """The parser of whole logs."""
    chatter = rf"(?:{'|'.join(_CHATTER)}){END_OF_LINE}"
    return Router(chatter, BLOCKS, (*LINES, messages.matching(find_message)))


def parse_log(parser: Router, source: str, text: str) -> tuple[str, list[Entry[object]]]:
    """The text without decoration, and its records. Most logs have no prefixes, so they are sought once one is met."""
    text = without_colours(text)
    entries = []
    for entry in parser.parse(source, text):
        if entry.record is _PREFIXED:
            text = without_prefixes(text)
            entries = [entry for entry in parser.parse(source, text) if entry.record is not _PREFIXED]
            break
        entries.append(entry)
    # Buffering glues other text to the start of a line too, but never to many lines in a row.
    suspects = select(entries, UnknownPrefix)
    prefixed = (entry for entry in suspects[:_MOST_PREFIXES_TRIED] if begins_many_lines(entry.record.text, text))
    if suspects:
        entries = [entry for entry in entries if type(entry.record) is not UnknownPrefix]
    return text, [*entries, *islice(prefixed, 1)]
