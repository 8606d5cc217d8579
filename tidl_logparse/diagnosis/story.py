"""A run's console text, told as one story: its last compile, any inferences, and the outcome."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from tidl_grammars.console.layer_table import LayerTable, assemble
from tidl_grammars.console.messages import Message
from tidl_grammars.console.offload import Offload
from tidl_grammars.files import nbinfo
from tidl_grammars.records import Entry, R, select
from tidl_logparse.diagnosis.compiles import Compile, split_compiles
from tidl_logparse.diagnosis.passes import Timeline, trace_passes
from tidl_logparse.diagnosis.trouble import look_up, to_findings
from tidl_logparse.diagnosis.verdict import Outcome, Verdict, judge
from tidl_logparse.errors import ReadError
from tidl_logparse.findings import Finding, finding_at
from tidl_logparse.reading.document import Log
from tidl_logparse.reading.evidence import Evidence
from tidl_logparse.wording import listed


@dataclass(frozen=True)
class Story:
    compile: Compile
    inferences: list[Entry[object]]
    outcome: Outcome

    def all(self, kind: type[R]) -> list[Entry[R]]:
        return [*self.compile.all(kind), *select(self.inferences, kind)]

    @property
    def offload(self) -> Offload | None:
        """The runtime's last word on the partition, at compile time or failing that at inference."""
        counts = [it for it in select(self.inferences, Offload) if it.record.subgraphs is not None]
        entry = self.compile.offload or next(reversed(counts), None)
        if entry is None:
            return None
        # The newer table gives the Arm's nodes in a row of their own.
        stated = [it.record.on_arm for it in self.all(Offload) if it.record.subgraphs is None]
        return replace(entry.record, on_arm=stated[-1]) if stated and entry.record.on_arm is None else entry.record

    @cached_property
    def tables(self) -> list[LayerTable]:
        return assemble(self.compile.entries)

    @cached_property
    def timeline(self) -> Timeline:
        return trace_passes(self.compile, self.tables, self.inferences)


def tell(evidence: Evidence) -> Story:
    def entries(*kinds: Log) -> list[Entry[object]]:
        return [entry for document in evidence.of_kind(*kinds) for entry in document.entries]

    if not evidence.of_kind(Log.COMPILE):
        inferences = entries(Log.INFERENCE, Log.MESSAGES)
        return Story(Compile(), inferences, _without_a_compile_log(evidence, inferences))
    # A file of messages alone is taken for the compile's standard error.
    compiles = split_compiles(entries(Log.COMPILE, Log.MESSAGES))
    if len({it.entries[0].source for it in compiles}) > 1:
        sources = listed(dict.fromkeys(it.entries[0].source for it in compiles))
        raise ReadError(f"{sources} are logs of different compiles; read each by itself, or compare them with diff")
    inferences = entries(Log.INFERENCE)
    outcome = _overall(compiles)
    at_run_time = to_findings(look_up(select(inferences, Message)), finished=False, failed=False)
    return Story(compiles[-1], inferences, replace(outcome, findings=(*outcome.findings, *at_run_time)))


def _without_a_compile_log(evidence: Evidence, inferences: list[Entry[object]]) -> Outcome:
    log = Compile()
    for entry in inferences:
        log.add(entry)
    outcome = judge(log)
    if outcome.verdict is not Verdict.NOT_A_COMPILE:
        return outcome
    if len(evidence.documents) > len(evidence.of_kind(Log.INFERENCE, Log.MESSAGES, nbinfo.FORMAT)):
        return Outcome(Verdict.UNKNOWN, "there is no console log of the compile", findings=outcome.findings)
    return outcome if inferences else replace(outcome, reason="it is a model or a report, not a log")


def _overall(compiles: list[Compile]) -> Outcome:
    *earlier, last = outcomes = [judge(it) for it in compiles]
    if not earlier:
        return last
    starts = listed(
        f"line {it.entries[0].line} ({outcome.verdict})" for it, outcome in zip(compiles, outcomes, strict=True)
    )
    findings = (
        *last.findings,
        finding_at(
            "several-compiles", f"The log holds {len(compiles)} compiles, from {starts}", compiles[-1].entries[0]
        ),
        *_errors_once(earlier, but_not=last),
    )
    deciding = next((it for it in (last, *earlier) if it.verdict is not Verdict.COMPILED), last)
    reason = deciding.reason if deciding is last else f"in an earlier compile, {deciding.reason}"
    return Outcome(deciding.verdict, reason, deciding.deciding, findings)


def _errors_once(outcomes: list[Outcome], but_not: Outcome) -> Iterator[Finding]:
    seen = {it.message for it in but_not.findings}
    for it in (it for outcome in outcomes for it in outcome.findings):
        if it.severity == "error" and it.message not in seen:
            seen.add(it.message)
            yield it
