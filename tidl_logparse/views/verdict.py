"""The verdict and the findings: what every page starts with, and all of `diagnose`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

from tidl_logparse.findings.verdict import Verdict
from tidl_logparse.knowledge.catalogue import Finding, Kind
from tidl_logparse.network.arm import by_cure
from tidl_logparse.network.partition import Node
from tidl_logparse.run import Run
from tidl_logparse.views import privacy
from tidl_logparse.views.page import Block, Grid, Line, Page, Tone, page
from tidl_logparse.wording import counted, listed, sentence

_TONES: dict[Verdict, Tone] = {
    Verdict.COMPILED: "good",
    Verdict.FAILED: "error",
    Verdict.NOT_A_COMPILE: "plain",
    Verdict.UNKNOWN: "plain",
    Verdict.FORECAST: "plain",
}
_SEVERITY_TONES: dict[str, Tone] = {"error": "error", "warning": "warning", "info": "quiet"}
_DOUBTS = {
    "user": " (This rests on one user's report.)",
    "family": " (This is less sure, since we know only the family of this message.)",
    "guess": " (This is a guess.)",
}
_MOST_IN_BRIEF = 4
_MOST_EXPLAINED = 8
_LONGEST_MESSAGE = 400


def run_name(run: Run) -> str:
    return PurePath(run.overview.name).name or run.overview.name


def _place(run: Run, source: str | None, line: int | None) -> str:
    """The file is named only where it is not the one that the user gave."""
    file = PurePath(source).name if source and source != run.overview.name else None
    return " ".join(filter(None, (file, f"line {line}" if line else None)))


def headline(run: Run) -> Line:
    overview = run.overview
    where = _place(run, overview.verdict_source, overview.verdict_line)
    parts = (f"{run.verdict} ({where})" if where else str(run.verdict), run_name(run), overview.soc, overview.release)
    return Line(" · ".join(filter(None, parts)), _TONES.get(run.verdict, "warning"))


def _reason(run: Run) -> Line:
    return Line(sentence(run.overview.verdict_reason), "quiet")


def _causes(run: Run) -> list[Finding]:
    """The nodes on the Arm have one finding for all, and their recipes have a section of their own."""
    recipes = {kind for kind, _ in by_cure(run.partition.with_offload) if kind.effect == "arm"}
    return [
        finding
        for finding in run.all_findings
        if finding.severity != "info" and not finding.symptom_of and finding.kind not in recipes
    ]


def brief_findings(run: Run) -> Iterator[Block]:
    if run.verdict is not Verdict.COMPILED:
        yield _reason(run)
    findings = _causes(run)
    for finding in findings[:_MOST_IN_BRIEF]:
        mark = "✗" if finding.severity == "error" else "!"
        yield Line(f"{mark} {finding.message}", _SEVERITY_TONES[finding.severity], longest=150)
    if (more := len(findings) - _MOST_IN_BRIEF) > 0 or any(finding.severity == "error" for finding in findings):
        others = f"This run has {counted(more, 'other finding')}. " if more > 0 else ""
        yield Line(f"{others}`diagnose` gives the causes, and what to try.", "quiet")


def diagnosis(run: Run, *, everything: bool = False, is_public: bool = False) -> Page:
    """A public page has no codes, and none of the lines that other programs printed."""
    findings = run.all_findings
    by_kind: dict[str, Finding] = {}
    for finding in _causes(run):
        # Messages that the catalogue does not know share a code, but no explanation.
        by_kind.setdefault(finding.message if finding.kind.generic else finding.kind.code, finding)
    # Someone who pastes one harmless line wants to be told that it is harmless.
    everything = everything or (not by_kind and run.verdict is Verdict.NOT_A_COMPILE)
    shown = findings if everything else list(by_kind.values())[:_MOST_EXPLAINED]
    recipes = by_cure(run.partition.with_offload)
    lesser = [finding for finding in findings if not any(finding.kind is kind for kind, _ in recipes)]
    sections: list[tuple[str, Iterable[Block]]] = [
        (finding.severity.capitalize(), _explained(run, finding, is_first=index == 0, is_public=is_public))
        for index, finding in enumerate(shown)
        if finding in lesser
    ]
    ending = [] if by_kind else [Line("There is no error and no warning.")]
    if hidden := sum(finding not in shown for finding in lesser):
        ending.append(Line(f"Add --all to see {counted(hidden, 'lesser finding')}.", "quiet"))
    on_arm = (("On the Arm", _on_the_arm(nodes, *recipe)) for recipe, nodes in recipes.items())
    return page(headline(run), ("", [_reason(run)]), *sections, *on_arm, ("", ending))


def _explained(run: Run, finding: Finding, *, is_first: bool, is_public: bool) -> Iterator[Block]:
    kind = finding.kind
    message = privacy.own_message(finding) if is_public else finding.message
    yield Line(message, _SEVERITY_TONES[finding.severity], _LONGEST_MESSAGE)
    count = f"×{finding.occurrences:,}" if finding.occurrences > 1 else None
    if facts := list(
        filter(None, (None if is_public else kind.code, _place(run, finding.source, finding.line), count))
    ):
        yield Line(" · ".join(facts), "quiet")
    if is_first and finding.line and (finding.severity == "error" or run.verdict is Verdict.INCOMPLETE):
        lines = run.log_lines(finding.source or "", finding.line - 2, finding.line + 2)
        if is_public:
            lines = privacy.own_lines(run, finding.source or "", lines)
        texts = {number: Line(" ".join(text.split()), longest=200).start for number, text in lines.items()}
        rows = [(">" if number == finding.line else "", str(number), text) for number, text in texts.items() if text]
        yield Grid("lrw", rows)
    yield _why_and_try(replace(kind, fix="Correct the first cause.") if is_public and finding.symptom_of else kind)
    if is_first and (symptoms := [other for other in run.all_findings if other.symptom_of == kind.code]):
        lines_after = counted(sum(symptom.occurrences for symptom in symptoms), "other message")
        codes = listed(dict.fromkeys(symptom.kind.code for symptom in symptoms))
        yield Line(f"This fault also explains {lines_after}{'' if is_public else f' ({codes})'}.", "quiet")


def _why_and_try(kind: Kind) -> Grid:
    doubt = "" if "guess" in kind.fix else _DOUBTS.get(kind.sure, "")
    return Grid("lw", [row for row in (("Why:", kind.cause + doubt), ("Try:", kind.fix)) if row[1]])


def _on_the_arm(nodes: list[Node], kind: Kind, reason: str) -> Iterator[Block]:
    yield Line(f"{counted(len(nodes), 'node')}: {reason or 'No file gives the reason'}", "warning")
    yield Line(listed(nodes), "quiet", longest=130)
    yield _why_and_try(kind)
