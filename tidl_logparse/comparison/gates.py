"""May CI pass? A limit that the input cannot answer fails."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tidl_logparse.compilation.verdict import Verdict
from tidl_logparse.run import Run, build_of

_WHOLE_NETWORK = "add the artifacts folder, or a log with every subgraph's layer table"
_METRICS = {
    "macs": ("MACs", _WHOLE_NETWORK),
    "est_time_us": ("estimated time (µs)", "add the net.bin file"),
    "subgraphs": ("subgraphs", "add the artifacts folder, or the log from its start"),
    "arm_nodes": ("nodes on the Arm", "it stands in onnxrtMetaData.txt, and near the start of the runtime's log"),
}


@dataclass(frozen=True)
class Gate:
    metric: str
    passed: bool
    message: str
    value: float | None = None
    limit: float | None = None


def check(run: Run, limits: Mapping[str, float | None], baseline: Run | None, growth_percent: float) -> list[Gate]:
    """`limits` are by field of the overview. Against a baseline, each figure that it gives is a limit too."""
    gates = [Gate("verdict", run.verdict is Verdict.COMPILED, f"{run.verdict}: {run.overview.verdict_reason}")]
    gates += [_at_most(run, metric, limit, "the limit") for metric, limit in limits.items() if limit is not None]
    gates += [] if baseline is None else _against(run, baseline, growth_percent)
    disagreements = [finding.message for finding in build_of(run).findings if finding.kind.code == "files-disagree"]
    if len(gates) > 1 and disagreements:
        gates.append(Gate("files", False, f"The figures may be another build's. {disagreements[0]}"))
    return gates


def _against(run: Run, baseline: Run, growth_percent: float) -> Iterator[Gate]:
    known = {metric: value for metric in _METRICS if (value := getattr(baseline.overview, metric)) is not None}
    if not known.keys() & {"macs", "est_time_us"}:
        yield Gate("baseline", False, f"the baseline gives neither MACs nor a time to compare with; {_WHOLE_NETWORK}")
    whose = f"the baseline + {growth_percent:g} %" if growth_percent else "the baseline"
    for metric, value in known.items():
        yield _at_most(run, metric, round(value * (100 + growth_percent) / 100, 6), whose)


def _at_most(run: Run, metric: str, limit: float, whose: str) -> Gate:
    label, advice = _METRICS[metric]
    value = getattr(run.overview, metric)
    if value is None:
        return Gate(metric, False, f"{label}: not in this input; {advice}", None, limit)
    relation = "within" if value <= limit else "over"
    return Gate(metric, value <= limit, f"{label}: {value:,.15g}, {relation} {whose} of {limit:,.15g}", value, limit)
