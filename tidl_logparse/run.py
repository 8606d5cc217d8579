"""A Run: everything known about one compile of one model.

The way of a figure: `inputs` parses each file into records with `tidl_grammars`, `network/sources.py` says what the
records claim about each layer, and `network/merge.py` freezes the layers. A page in `views` takes the figure from the
Run, with the label and the format of its column in `tables/schema.py`. `cli/terminal.py` draws the page.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from tidl_logparse.errors import CannotAnswerError, ReadError
from tidl_logparse.findings import find_all
from tidl_logparse.findings.verdict import Verdict, judge, judge_log
from tidl_logparse.inputs.discovery import find_runs
from tidl_logparse.inputs.folder import Folder
from tidl_logparse.inputs.run_files import Inputs, RunFiles, open_inputs, read_found, read_places
from tidl_logparse.log import Log, each_compile, follow_log
from tidl_logparse.log.settings import collect_settings
from tidl_logparse.network.assembly import Assumptions, assemble_network, network_at
from tidl_logparse.network.cross_checks import disagreements_of_the_whole
from tidl_logparse.network.facts import Facts
from tidl_logparse.network.files import Disagreement
from tidl_logparse.network.layer import Layer
from tidl_logparse.network.partition import find_partition
from tidl_logparse.network.requests import follow_requests
from tidl_logparse.network.timing import find_timing
from tidl_logparse.tables.builders import BUILDERS, finding_rows
from tidl_logparse.tables.frames import make_frame
from tidl_logparse.tables.layer_rows import layer_rows
from tidl_logparse.tables.overview import Overview
from tidl_logparse.tables.schema import LAYERS, TABLES, Row
from tidl_logparse.tables.totals import overview

if TYPE_CHECKING:
    import pandas as pd


def _table(name: str) -> "cached_property[pd.DataFrame]":
    def build(run: "Run") -> "pd.DataFrame":
        return make_frame(TABLES[name].columns, run.rows(name))

    build.__doc__ = f"One row per {TABLES[name].row}."
    return cached_property(build)


def _gather_facts(given: RunFiles, assumptions: Assumptions) -> Facts:
    """Files that contradict the others are left out, until the rest are of one compile."""
    left_out: list[Disagreement] = []
    while True:
        files = given.without(disagreement.source for disagreement in left_out)
        log = follow_log(files)
        settings = collect_settings(files, log)
        network = assemble_network(files, log, settings, assumptions)
        disagreements = network.disagreements or list(disagreements_of_the_whole(files, log, network))
        if not disagreements:
            break
        strays = (_keeping_a_failure(disagreement, log) for disagreement in reversed(disagreements))
        first_of_each_file = {stray.source: stray for stray in strays}
        left_out += first_of_each_file.values()
    partition = find_partition(files, log, network)
    listed_names = follow_requests(log, settings, network)
    timing = find_timing(network, log, settings, assumptions.clock_mhz)
    return Facts(files, left_out, assumptions, log, settings, network, partition, listed_names, timing)


def _keeping_a_failure(disagreement: Disagreement, log: Log) -> Disagreement:
    """A compile that did not finish made no artifacts. So its log stays, and the older file goes."""
    is_the_log = any(entry.source == disagreement.source for entry in log.compile.entries[:1])
    if is_the_log and judge_log(log.compile).verdict in (Verdict.FAILED, Verdict.INCOMPLETE):
        return disagreement.reversed()
    return disagreement


class Run(Facts):
    """Made by `read`. Users see the tables and `overview`; analyses work on its facts.

    Each table is built on first use; one that the input lacks is empty, with its columns.
    """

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

    def __init__(self, files: RunFiles, assumptions: Assumptions) -> None:
        facts = _gather_facts(files, assumptions)
        super().__init__(**vars(facts))
        self._given = files
        self.outcome = judge(facts)
        self.all_findings = find_all(facts)

    def rows(self, table: str) -> Iterable[Row]:
        """The plain rows of a table, which need no pandas."""
        return finding_rows(self.all_findings) if table == "findings" else BUILDERS[table](self)

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict

    @cached_property
    def overview(self) -> Overview:
        """The single facts and totals."""
        return overview(self, self.outcome, self.all_findings)

    def layers_at(self, pass_id: int) -> "pd.DataFrame":
        """The network that one pass ran, in the columns of `layers`. Empty if the log does not print it whole."""
        count = len(self.log.timeline.passes)
        if pass_id not in range(-count, count):
            raise CannotAnswerError(f"There is no pass {pass_id!r}. `run.passes` lists the {count} that the log shows.")
        return make_frame(LAYERS.columns, layer_rows(network_at(self.network, self.log, self.assumptions, [pass_id])))

    def with_bits(self, bits: int) -> "Run":
        """The same run, with this width assumed for the sizes of tensors whose type is unknown."""
        return Run(self._given, replace(self.assumptions, bits=bits))

    def each_compile(self) -> "list[Run]":
        """A Run for each compile in the log. The artifacts belong to the last."""
        return runs_of(self._given, self.assumptions) if len(self.log.compiles) > 1 else [self]

    def log_lines(self, source: str, first: int, last: int) -> dict[int, str]:
        """Lines of a console log by their numbers, without colour codes and prefixes."""
        text = next((parsed.text for parsed in self._given.parsed if parsed.file.source == source), "")
        lines = enumerate(re.finditer(r".*\n|.+", text), 1)
        return {number: line[0].rstrip() for number, line in islice(lines, max(first - 1, 0), max(last, 0))}

    def __reduce__(self) -> tuple[object, ...]:
        """Linked layers nest too deeply to be pickled, so a copy is assembled anew."""
        return Run, (self._given, self.assumptions)

    def __repr__(self) -> str:
        return f"<Run {self.network.name}: {self.verdict}>"

    def _repr_html_(self) -> str:
        from tidl_logparse.report.templating import notebook_html
        from tidl_logparse.views.summary import summary

        return notebook_html(summary(self))


RunOrPath = Run | Inputs


def as_run(run: RunOrPath) -> Run:
    """Wherever a Run is asked for, its path is plainly meant too."""
    return run if isinstance(run, Run) else read(run)


def rows_for(run: Run, layers: Iterable[Layer]) -> "pd.DataFrame":
    """The rows of `run.layers` for some of its layers, in the table's order."""
    wanted = set(layers)
    positions = [position for position, layer in enumerate(run.network.layers) if layer in wanted]
    return run.layers.iloc[positions].reset_index(drop=True)


def runs_of(files: RunFiles, assumptions: Assumptions) -> list[Run]:
    return [Run(part, assumptions) for part in each_compile(files)]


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
    return Run(read_places(open_inputs(paths, encoding), encoding), assumptions)


def read_all(
    *paths: Inputs,
    encoding: str = "utf-8",
    bits: int | None = None,
    clock_mhz: float | None = None,
    soc: str | None = None,
) -> list[Run]:
    """A Run for each compile in a log, and for each model in a folder. The arguments are those of `read`.

    A run inside a folder that cannot be read, or that lies in an archive there, is left out with a warning.
    """
    assumptions = Assumptions(bits, clock_mhz, soc)
    return [run for files in _each_model(paths, encoding) for run in runs_of(files, assumptions)]


def _each_model(paths: tuple[Inputs, ...], encoding: str) -> Iterator[RunFiles]:
    places = open_inputs(paths, encoding)
    for place in places:
        found = list(find_runs(place, encoding))
        for archive in sorted(place.archives - {other.path for other in places}) if isinstance(place, Folder) else ():
            warnings.warn(f"The archive {archive} is left out. Name that archive too, or unpack it.", stacklevel=4)
        if len(found) < 2:
            yield read_places([place], encoding)
            continue
        for run in found:
            try:
                yield read_found([run], encoding)
            except ReadError as error:
                warnings.warn(f"A run is left out. {run.error or error}", stacklevel=4)
