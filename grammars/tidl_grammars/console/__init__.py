"""The grammars of console output, and the registry that makes one parser of them."""

import re
from dataclasses import dataclass

import pyparsing as pp

from tidl_grammars import cleaning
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
from tidl_grammars.records import Entry, Unreadable

_MOST_PREFIXES_TRIED = 12


@dataclass(frozen=True)
class Core:
    """The records that follow are those of this C7x core."""

    number: int


@dataclass(frozen=True)
class _Prefix:
    text: str | None
    """What stands before something that TIDL prints at the start of a line. None for a prefix of TI's programs."""


_LINE_STARTS = re.compile(
    rf"={{5,}} (?:\[|Subgraph)|\d+\|TIDL_|Num of Layer Detected|{cycles.HEADINGS}|\| *Node *\| *Node Name|MemRecNum +,"
    r"|(?:tidl_tools_path|tidl_tensor_bits) += |\[TIDL Import\]|Traceback \(most recent|APP: Init|\[C7x_\d"
    r"|(?:Preliminary|Final) number of subgraphs|\d+\.\d+ s: +VX_ZONE_"
)


def _before_a_line_start(found: pp.ParseResults) -> list[_Prefix]:
    start = _LINE_STARTS.search(found[0], 0, 500)
    prefix = found[0][: start.start()].strip() if start else ""
    return [_Prefix(prefix)] if prefix else []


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
    Grammar(f"^{cleaning.TIS_PREFIX}", pp.Empty().set_parse_action(lambda: _Prefix(None))),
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
    """The text without decoration, and its records. The lines of several cores may alternate, so each is read alone."""
    text = cleaning.without_colours(text)
    bare, entries = _parse_behind_prefixes(parser, source, text)
    if bare is text or not (cores := cleaning.by_core(text)):
        return bare, entries
    entries = []
    for number, lines in cores.items():
        entries += [Entry(source, 1, Core(number)), *_parse_behind_prefixes(parser, source, lines)[1]]
    return text, entries


def _parse_behind_prefixes(parser: Router, source: str, text: str) -> tuple[str, list[Entry[object]]]:
    """Most logs have no prefix. When one is met, it is removed from all lines, and the parsing starts again."""
    tried: set[_Prefix] = set()
    while True:
        entries = []
        for entry in parser.parse(source, text):
            if type(prefix := entry.record) is not _Prefix:
                entries.append(entry)
            elif prefix not in tried and (prefix.text is None or len(tried) < _MOST_PREFIXES_TRIED):
                tried.add(prefix)
                if (shorter := _without(prefix, text, entry.line, parser)) is not None:
                    text = shorter
                    break
        else:
            return text, entries


def _without(prefix: _Prefix, text: str, line: int, parser: Router) -> str | None:
    """None if the text is better off with it. A stray "7 " has the form of a table's first column."""
    if prefix.text is None:
        return cleaning.without_tis_prefixes(text)
    for pattern, place in cleaning.patterns_of_prefix(prefix.text, text, line):
        sample = cleaning.lines_with(pattern, text[place:])
        if _readable(cleaning.without(pattern, sample), parser) >= _readable(sample, parser):
            return text[:place] + cleaning.without(pattern, text[place:])
    return None


def _readable(text: str, parser: Router) -> int:
    """The number of rows and of other records."""
    records = (entry.record for entry in parser.parse("", text))
    return sum(
        len(getattr(record, "rows", [record])) for record in records if type(record) not in (_Prefix, Unreadable)
    )
