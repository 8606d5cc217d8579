"""A Run: everything known about one compile of one model, as tables."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import islice

import pandas as pd

from tidl_logparse.diagnosis.story import tell
from tidl_logparse.diagnosis.verdict import Verdict
from tidl_logparse.facts import Facts
from tidl_logparse.reading.evidence import Input, gather
from tidl_logparse.tables.builders import BUILDERS
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import printed_layers
from tidl_logparse.tables.overview import Overview
from tidl_logparse.tables.overview_row import overview
from tidl_logparse.tables.schema import LAYERS, TABLES


def _table(name: str) -> "cached_property[pd.DataFrame]":
    def build(run: "Run") -> pd.DataFrame:
        return make_frame(TABLES[name].columns, list(BUILDERS[name](run._facts)))

    build.__doc__ = f"One row per {TABLES[name].row}."
    return cached_property(build)


class Run:
    """Made by `read`. Each table is built on first use; one that the input lacks is empty, with its columns."""

    layers = _table("layers")
    passes = _table("passes")
    memrecs = _table("memrecs")
    buffer_segments = _table("buffer_segments")
    io_tensors = _table("io_tensors")
    perfsim = _table("perfsim")
    buffers = _table("buffers")
    cycles = _table("cycles")
    param_errors = _table("param_errors")
    nodes = _table("nodes")
    weights = _table("weights")
    tensors = _table("tensors")
    options = _table("options")
    requests = _table("requests")
    findings = _table("findings")

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    @property
    def verdict(self) -> Verdict:
        return self._facts.story.outcome.verdict

    @cached_property
    def overview(self) -> Overview:
        """The single facts and totals."""
        return overview(self._facts)

    def layers_at(self, pass_id: int) -> pd.DataFrame:
        """The network that one pass ran, in the columns of `layers`. Empty if the log does not print it whole."""
        rows = [row for it in self._facts.network_at(pass_id) for row in printed_layers(it, self._facts.assumed_bits)]
        return make_frame(LAYERS.columns, rows)

    def with_bits(self, bits: int) -> "Run":
        """The same run, with this width assumed for the sizes of tensors whose type is unknown."""
        return Run(replace(self._facts, assumed_bits=_checked_bits(bits)))

    def log_lines(self, source: str, first: int, last: int) -> dict[int, str]:
        """Lines of a console log by their numbers, without colour codes and prefixes."""
        text = next((it.text for it in self._facts.evidence.documents if it.file.source == source), "")
        lines = enumerate(re.finditer(r".*\n|.+", text), 1)
        return {number: line[0].rstrip() for number, line in islice(lines, max(first - 1, 0), last)}

    def __repr__(self) -> str:
        return f"<Run {self._facts.evidence.name}: {self.verdict}>"

    def _repr_html_(self) -> str:
        from tidl_logparse.report.notebook import run_html

        return run_html(self)


def read(*paths: Input, encoding: str = "utf-8", bits: int | None = None, clock_mhz: float | None = None) -> Run:
    """Read the parts of one compile: logs, folders, archives, a source model, or open files.

    `encoding` is that of text without a byte-order mark. `bits` is the width to assume for the
    sizes of tensors whose type is unknown. `clock_mhz` is the board's clock, for measured cycles.
    Raises ReadError if an input cannot be opened or is not TIDL's.
    """
    if clock_mhz is not None and not 1 <= clock_mhz <= 100_000:
        raise ValueError(f"the clock is in MHz, from 1 to 100,000; got {clock_mhz:g}")
    assumed_bits = None if bits is None else _checked_bits(bits)
    evidence = gather(paths, encoding)
    return Run(Facts(evidence, tell(evidence), assumed_bits, clock_mhz))


def _checked_bits(bits: int) -> int:
    if bits not in (8, 16, 32):
        raise ValueError(f"bits must be 8, 16 or 32; got {bits}")
    return bits
