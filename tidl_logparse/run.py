"""A Run: everything known about one compile of one model, as tables."""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from tidl_logparse.compilation import Compilation, each_compile, follow_compile
from tidl_logparse.compilation.verdict import Verdict
from tidl_logparse.errors import CannotAnswerError, ReadError
from tidl_logparse.inputs.discovery import find_runs
from tidl_logparse.inputs.run_files import Inputs, RunFiles, open_inputs, read_found, read_places
from tidl_logparse.network.build import Assumptions, Build, assemble_build
from tidl_logparse.network.layer import Layer
from tidl_logparse.tables.builders import BUILDERS
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import layer_rows
from tidl_logparse.tables.overview import Overview
from tidl_logparse.tables.overview_row import overview
from tidl_logparse.tables.schema import LAYERS, TABLES

if TYPE_CHECKING:
    import pandas as pd


class _NoSuchPassError(CannotAnswerError, IndexError):
    pass


def _table(name: str) -> "cached_property[pd.DataFrame]":
    def build(run: "Run") -> "pd.DataFrame":
        return make_frame(TABLES[name].columns, BUILDERS[name](run._build))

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

    def __init__(self, compilation: Compilation, assumptions: Assumptions) -> None:
        self._build = assemble_build(compilation, assumptions)

    @property
    def verdict(self) -> Verdict:
        return self._build.outcome.verdict

    @cached_property
    def overview(self) -> Overview:
        """The single facts and totals."""
        return overview(self._build)

    def layers_at(self, pass_id: int) -> "pd.DataFrame":
        """The network that one pass ran, in the columns of `layers`. Empty if the log does not print it whole."""
        if pass_id not in range(-(count := len(self._build.compilation.timeline.passes)), count):
            raise _NoSuchPassError(f"There is no pass {pass_id!r}. `run.passes` lists the {count} that the log shows.")
        return make_frame(LAYERS.columns, layer_rows(self._build.network_at(pass_id)))

    def with_bits(self, bits: int) -> "Run":
        """The same run, with this width assumed for the sizes of tensors whose type is unknown."""
        return Run(self._build.compilation, replace(self._build.assumptions, bits=bits))

    def log_lines(self, source: str, first: int, last: int) -> dict[int, str]:
        """Lines of a console log by their numbers, without colour codes and prefixes."""
        files = self._build.compilation.files
        text = next((parsed.text for parsed in files.parsed if parsed.file.source == source), "")
        lines = enumerate(re.finditer(r".*\n|.+", text), 1)
        return {number: line[0].rstrip() for number, line in islice(lines, max(first - 1, 0), max(last, 0))}

    def __reduce__(self) -> tuple[object, ...]:
        """Linked layers nest too deeply to be pickled, so a copy is assembled anew."""
        return Run, (self._build.compilation, self._build.assumptions)

    def __repr__(self) -> str:
        return f"<Run {self._build.network.name}: {self.verdict}>"

    def _repr_html_(self) -> str:
        from tidl_logparse.report.templating import notebook_html
        from tidl_logparse.views.summary import summary

        return notebook_html(summary(self))


def build_of(run: Run) -> Build:
    """What analyses work on. It is not public, unlike the tables."""
    return run._build


RunOrPath = Run | Inputs


def as_run(run: RunOrPath) -> Run:
    """Wherever a Run is asked for, its path is plainly meant too."""
    return run if isinstance(run, Run) else read(run)


def rows_for(run: Run, layers: Iterable[Layer]) -> "pd.DataFrame":
    """The rows of `run.layers` for some of its layers, in the table's order."""
    wanted = set(layers)
    positions = [at for at, layer in enumerate(run._build.network.layers) if layer in wanted]
    return run.layers.iloc[positions].reset_index(drop=True)


def runs_of(files: RunFiles, assumptions: Assumptions) -> list[Run]:
    return [Run(follow_compile(own), assumptions) for own in each_compile(files)]


def read(
    *paths: Inputs,
    encoding: str = "utf-8",
    bits: int | None = None,
    clock_mhz: float | None = None,
    soc: str | None = None,
) -> Run:
    """Read the parts of one compile: logs, folders, archives, a source model, or open files.

    `encoding` is that of text without a byte-order mark. `bits` is the width to assume for the
    sizes of tensors whose type is unknown. `clock_mhz` is the board's clock, for measured cycles.
    `soc` is for input that names no SoC. Raises ReadError if an input cannot be opened or is not TIDL's.
    """
    assumptions = Assumptions(bits, clock_mhz, soc)
    return Run(follow_compile(read_places(open_inputs(paths, encoding), encoding)), assumptions)


def read_all(
    *paths: Inputs,
    encoding: str = "utf-8",
    bits: int | None = None,
    clock_mhz: float | None = None,
    soc: str | None = None,
) -> list[Run]:
    """A Run for each compile in a log, and for each model in a folder. The arguments are those of `read`.

    A run inside a folder that cannot be read is left out with a warning.
    """
    assumptions = Assumptions(bits, clock_mhz, soc)
    return [run for files in _each_model(paths, encoding) for run in runs_of(files, assumptions)]


def _each_model(paths: tuple[Inputs, ...], encoding: str) -> Iterator[RunFiles]:
    for place in open_inputs(paths, encoding):
        if len(found := list(find_runs(place, encoding))) < 2:
            yield read_places([place], encoding)
            continue
        for run in found:
            try:
                yield read_found([run], encoding)
            except ReadError as error:
                warnings.warn(f"A run is left out. {run.error or error}", stacklevel=4)
