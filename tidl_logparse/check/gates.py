"""May CI pass? Only if the compile succeeded, its files are whole and of one compile, and it keeps every limit."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tidl_logparse import wording
from tidl_logparse.check.board import broken_binaries, missing_binaries
from tidl_logparse.check.limits import FIGURES, WITH_LAYERS, Gate, Totals, fixed_limit, growth_limit
from tidl_logparse.comparison.method import method_of
from tidl_logparse.comparison.side_by_side import differ, pair_rows
from tidl_logparse.errors import CannotAnswerError, ReadError
from tidl_logparse.findings.quantisation import has_moved, input_ranges
from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.inputs.discovery import is_named_as_compile_log
from tidl_logparse.inputs.parsed_file import LogKind
from tidl_logparse.knowledge import socs
from tidl_logparse.knowledge.option_names import ALLOWABLE
from tidl_logparse.network.endpoints import final_endpoints
from tidl_logparse.network.harms import harms_of_the_build
from tidl_logparse.run import Run
from tidl_logparse.tables.overview import Overview
from tidl_logparse.tables.schema import Row

_ENDPOINT_KEYS = ("subgraph", "direction", "name", "dims", "element_type", "scale", "zero_point")


@dataclass(frozen=True)
class Terms:
    """What the user asks of a run."""

    limits: Mapping[str, float | None]
    """By metric."""
    growth: Mapping[str | None, float]
    accuracy_drop: float
    allowed: Collection[str]
    """The metrics of the gates that may fail on purpose."""


def totals_of(run: Run) -> dict[str, Any]:
    ends = [{key: getattr(endpoint, key) for key in _ENDPOINT_KEYS} for endpoint in final_endpoints(run)]
    ranges = [{"name": name, "low": low, "high": high} for name, (low, high) in input_ranges(run.network).items()]
    return {**vars(run.overview), "style": method_of(run).style, "io_tensors": ends, "input_ranges": ranges}


def saved_summary(text: str, source: str, compiles: int) -> Totals:
    """`compiles` is how many are to be compared with it."""
    try:
        totals = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ReadError(f"{source}: a damaged JSON file: {error}") from error
    names = ("accuracy_percent", *(figure.column.name for figure in FIGURES.values()))
    figures = [totals.get(name) or 0 for name in names]
    if "verdict" not in totals or not all(type(figure) in (int, float) and 0 <= figure < 1e30 for figure in figures):
        raise ReadError(f"{source}: this JSON file was not written by `summary --json`")
    if compiles > 1 and any(row.get("code") == "several-compiles" for row in _rows(totals, "findings")):
        raise CannotAnswerError(f"{source} holds only the last of several compiles. Give their log as the baseline.")
    return dict(totals)


def _rows(totals: Totals, table: str) -> list[Row]:
    rows = totals.get(table)
    return [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []


def check(run: Run, baseline: Totals | None, terms: Terms) -> Iterator[Gate]:
    gates = [*_of_the_build(run)]
    gates += (fixed_limit(run, metric, limit) for metric, limit in terms.limits.items() if limit is not None)
    if baseline is not None:
        gates += _against(baseline, run, terms)
    for gate in gates:
        if gate.status == "failed" and gate.metric in terms.allowed:
            yield replace(gate, status="passed", message=f"{gate.message} You allowed that.")
        elif gate.status == "failed" and gate.metric in ALLOWABLE:
            yield replace(gate, message=f"{gate.message} If you mean that, add --allow {gate.metric}.")
        else:
            yield gate


def _of_the_build(run: Run) -> Iterator[Gate]:
    """The verdict tells only how the compile in the log ended."""
    verdict = f"The verdict is {run.verdict}: {run.overview.verdict_reason}."
    yield Gate.of("verdict", run.verdict is Verdict.COMPILED, f"{verdict} {run.overview.first_error or ''}".strip())
    for finding in run.all_findings:
        if finding.kind.code == "files-disagree":
            yield Gate("files", "failed", f"The files are not all of one compile. {finding.message}.")
    if run.verdict is not Verdict.COMPILED:
        return
    yield from _binaries(run)
    other_logs = [] if run.log.compiles else run.files.of_kind(LogKind.MESSAGES, LogKind.INFERENCE)
    for log in other_logs:
        if log.file.source in run.files.named or is_named_as_compile_log(log.file):
            doubt = "so the artifacts may be those of an earlier one. Give the compile's log, or the artifacts alone"
            yield Gate("log", "failed", f"{log.file.name} shows no compile, {doubt}.")
    for harm in harms_of_the_build(run.network):
        if harm.is_ruinous:
            yield Gate("widths", "failed", f"{harm.message}.")
    yield from _as_asked_for(run)


def _as_asked_for(run: Run) -> Iterator[Gate]:
    for finding in run.all_findings:
        kind = finding.kind
        if kind.code == "log-without-compile":
            yield Gate("log", "failed", f"A later compile may not have started. {finding.message}.")
        elif (kind.phase, kind.effect) == ("setup", "aborts"):
            yield Gate("set_up", "failed", f"A program died in set-up, perhaps another compile: {finding.message}")
        elif kind.code == "ignored-16bit-names" and not run.network.is_16_bit_throughout:
            yield Gate("ignored-names", "failed", f"The build is not the one that was asked for. {finding.message}.")
        elif kind.code == "widths-not-built":
            yield Gate("widths", "failed", f"The build is not the one that was asked for. {finding.message}.")


def _binaries(run: Run) -> Iterator[Gate]:
    """Files that are named one by one are judged as they are. A folder stands for all that a board needs."""
    if broken := broken_binaries(run):
        yield from (Gate("files", "failed", f"A board cannot use these files. {fault.message}.") for fault in broken)
    elif missing := missing_binaries(run):
        for fault in missing:
            message = f"{fault.message}. A board needs that file."
            yield Gate("files", "failed" if run.files.has_folder else "skipped", message)
    elif run.files.has_folder and not run.network.net_bins:
        yield Gate("files", "failed", "The folder has no final net.bin. To judge only a log, name the log itself.")


def _against(baseline: Totals, run: Run, terms: Terms) -> Iterator[Gate]:
    if baseline.get("macs") is None and baseline.get("est_time_us") is None:
        yield Gate("baseline", "failed", f"The baseline gives neither MACs nor a time. Add {WITH_LAYERS}.")
    yield from (growth_limit(run, metric, baseline, terms.growth) for metric in FIGURES)
    yield from _same_soc(str(baseline.get("soc") or ""), run)
    yield from _same_tensors(_rows(baseline, "io_tensors"), totals_of(run)["io_tensors"])
    yield from _same_quantisation(baseline, run)
    yield from _accuracy(baseline, run.overview, terms.accuracy_drop)


def _same_soc(before: str, run: Run) -> Iterator[Gate]:
    tools = socs.tools_for(soc for name in before.split(" or ") for soc in socs.by_name(name))
    target = run.network.target
    if tools and not target.socs:
        yield Gate(
            "other-soc", "failed", f"The baseline is for {before}, and no file says which SoC this build is for."
        )
    elif tools and tools.isdisjoint(socs.tools_for(target.socs)):
        yield Gate("other-soc", "failed", f"The baseline is for {before}, and this build is for {target.name}.")


def _same_quantisation(baseline: Totals, run: Run) -> Iterator[Gate]:
    """Either change can cost all of the accuracy, and leave every other figure as it was."""
    before, now = baseline.get("style"), method_of(run).style
    if differ(before, now):
        yield Gate("other-style", "failed", f"The quantisation went from {before} to {now}.")
    ranges = input_ranges(run.network)
    for row in _rows(baseline, "input_ranges"):
        old, new = (row.get("low", 0), row.get("high", 0)), ranges.get(str(row.get("name")))
        if new and all(type(end) in (int, float) for end in old) and has_moved(old, new):
            spans = f"from [{wording.span(*old)}] to [{wording.span(*new)}]"
            yield Gate("other-input-range", "failed", f"The calibrated range of the input {row['name']} went {spans}.")


def _same_tensors(before: list[Row], now: list[Row]) -> Iterator[Gate]:
    """An application relies on the names, shapes and types. It reads the scales from the build."""
    if not before:
        return
    if not now:
        yield Gate("other-tensors", "failed", "The inputs and outputs are not in this input. Add io.bin.")
        return
    changes = []
    for old, new in pair_rows(_outer(before), _outer(now), _by_name, lambda row: row.get("direction")):
        either = old or new or {}
        what = f"{either.get('direction')} {either.get('name')}"
        if old is None or new is None:
            changes.append(f"the {what} is {'new' if new else 'gone'}")
            continue
        for key, show in (("name", str), ("dims", _shape), ("element_type", str)):
            if old.get(key) and new[key] and show(old[key]) != show(new[key]):
                changes.append(f"the {what} went from {show(old[key])} to {show(new[key])}")
    if changes:
        yield Gate("other-tensors", "failed", f"Against the baseline, {wording.listed(changes, 5)}.")


def _outer(rows: list[Row]) -> list[Row]:
    """A tensor that leads from one subgraph into another is not the application's concern."""
    inner = {name for direction, name in map(_by_name, rows) if direction == "input"}
    inner &= {name for direction, name in map(_by_name, rows) if direction == "output"}
    return [row for row in rows if not row.get("name") or str(row["name"]) not in inner]


def _by_name(row: Row) -> tuple[str, str]:
    return str(row.get("direction")), str(row.get("name"))


def _shape(sizes: object) -> str:
    return wording.dims(sizes) if isinstance(sizes, (list, tuple)) else str(sizes)


def _accuracy(baseline: Totals, overview: Overview, most_drop: float) -> Iterator[Gate]:
    before, now = baseline.get("accuracy_percent"), overview.accuracy_percent
    if before is None or baseline.get("accuracy_is_float"):
        return
    if now is None or overview.accuracy_metric != baseline.get("accuracy_metric") or overview.accuracy_is_float:
        message = f"The baseline has {baseline.get('accuracy_metric')} {before:.2f}, and this build was not measured."
        yield Gate("no-accuracy", "failed", f"{message} Add its result.yaml.", baseline=before)
        return
    least = round(before - most_drop, 6)
    side = "within" if now >= least else "beyond"
    message = f"Accuracy: {before:.2f} → {now:.2f}, {side} the fall of {most_drop:g} that --max-accuracy-drop allows."
    yield replace(Gate.of("accuracy", now >= least, message), value=now, limit=least, baseline=before)
