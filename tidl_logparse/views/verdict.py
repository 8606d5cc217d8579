"""The verdict and the findings: what every page starts with, and all of `diagnose`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from tidl_logparse.diagnosis.verdict import Verdict
from tidl_logparse.network.nodes import general_reason
from tidl_logparse.run import Run
from tidl_logparse.tables.frames import rows_of
from tidl_logparse.tables.schema import Row
from tidl_logparse.views import formats
from tidl_logparse.views.page import Block, Grid, Line, Page, Tone, page
from tidl_logparse.wording import counted, listed

_TONES: dict[Verdict, Tone] = {
    Verdict.COMPILED: "good",
    Verdict.FAILED: "error",
    Verdict.NOT_A_COMPILE: "plain",
    Verdict.UNKNOWN: "plain",
}
_SEVERITY_TONES: dict[str, Tone] = {"error": "error", "warning": "warning", "info": "quiet"}
_DOUBTS = {"user": " (as a user reported)", "guess": " (a guess)"}
_MOST_IN_BRIEF = 4
_MOST_EXPLAINED = 8
_LONGEST_MESSAGE = 400


def short_name(run: Run) -> str:
    return PurePath(run.overview.name).name or run.overview.name


def headline(run: Run) -> Line:
    it = run.overview
    where = formats.place(it.verdict_source, it.verdict_line, it.name)
    verdict = f"{run.verdict} ({where})" if where else str(run.verdict)
    parts = (verdict, short_name(run), it.soc, it.release)
    return Line(" · ".join(filter(None, parts)), _TONES.get(run.verdict, "warning"))


def reason(run: Run) -> Line:
    text = run.overview.verdict_reason
    return Line(f"{text[:1].upper()}{text[1:]}.", "quiet")


def brief_findings(run: Run) -> Iterator[Block]:
    if run.verdict is not Verdict.COMPILED:
        yield reason(run)
    findings = [it for it in rows_of(run.findings) if it["severity"] != "info" and not it["symptom_of"]]
    for finding in findings[:_MOST_IN_BRIEF]:
        mark = "✗" if finding["severity"] == "error" else "!"
        yield Line(f"{mark} {_message(finding, longest=150)}", _SEVERITY_TONES[finding["severity"]])
    if (more := len(findings) - _MOST_IN_BRIEF) > 0 or any(it["severity"] == "error" for it in findings):
        yield Line((f"{more:,} more. " if more > 0 else "") + "`diagnose` says why, and what to try.", "quiet")


def diagnosis(run: Run, *, everything: bool = False, on_paper: bool = False) -> Page:
    """A page on paper has room for every cause, and no flags to offer."""
    findings = rows_of(run.findings)
    causes = _one_per_kind([it for it in findings if it["severity"] != "info" and not it["symptom_of"]])
    shown = findings if everything else causes[: None if on_paper else _MOST_EXPLAINED]
    sections: list[tuple[str, Iterable[Block]]] = [
        (it["severity"].capitalize(), _explained(run, it, findings, is_first=at == 0)) for at, it in enumerate(shown)
    ]
    ending = [] if causes else [Line("No error and no warning.")]
    if hidden := len(findings) - len(shown):
        kind = ", repeated, consequent or harmless" * (len(shown) == len(causes))
        ending.append(Line(f"Not shown: {counted(hidden, 'finding')}{kind}." + " Add --all." * (not on_paper), "quiet"))
    where = formats.place(run.overview.verdict_source, run.overview.verdict_line, run.overview.name)
    opening = ("Verdict", [Line(f"{run.verdict}: {run.overview.verdict_reason}" + f" ({where})" * bool(where))])
    sections.insert(0, opening if on_paper else ("", [reason(run)]))
    return page(headline(run), *sections, ("On the Arm", _rejected(run)), ("", ending))


def _one_per_kind(findings: list[Row]) -> list[Row]:
    """Messages that the catalogue does not know share a code, but no explanation."""
    kinds: dict[str, Row] = {}
    for it in findings:
        kinds.setdefault(it["message"] if it["code"] == "unknown-error" else it["code"], it)
    return list(kinds.values())


def _message(finding: Row, longest: int = _LONGEST_MESSAGE) -> str:
    text = " ".join(finding["message"].split())
    return text if len(text) <= longest else (text[:longest].rpartition(" ")[0] or text[:longest]) + " …"


def _explained(run: Run, finding: Row, findings: list[Row], *, is_first: bool) -> Iterator[Block]:
    yield Line(_message(finding), _SEVERITY_TONES[finding["severity"]])
    where = formats.place(finding["source"], finding["line"], run.overview.name)
    count = f"×{finding['occurrences']:,}" if finding["occurrences"] > 1 else None
    yield Line(" · ".join(filter(None, (finding["code"], where, count))), "quiet")
    if is_first and finding["line"] and (finding["severity"] == "error" or run.verdict is Verdict.INCOMPLETE):
        yield _context(run, finding)
    explanation = [
        ("Why", finding["cause"] and finding["cause"] + _DOUBTS.get(finding["sure"], "")),
        ("Try", finding["fix"]),
    ]
    yield Grid("lw", [(f"{label}:", text) for label, text in explanation if text])
    if is_first and (symptoms := [it for it in findings if it["symptom_of"] == finding["code"]]):
        codes = listed(dict.fromkeys(it["code"] for it in symptoms), 4)
        yield Line(f"Follows from it: {counted(sum(it['occurrences'] for it in symptoms), 'line')} ({codes}).", "quiet")


def _context(run: Run, finding: Row) -> Grid:
    lines = run.log_lines(finding["source"], finding["line"] - 2, finding["line"] + 2)
    return Grid(
        "lrw",
        [
            (">" if number == finding["line"] else "", str(number), _message({"message": text}, longest=200))
            for number, text in lines.items()
            if text.strip()
        ],
    )


def _rejected(run: Run) -> Iterator[Block]:
    by_reason = defaultdict(list)
    for node in rows_of(run.nodes):
        if node["offloaded"] is not None and not node["offloaded"]:
            by_reason[general_reason(node["reason"]) or "No file gives the reason"].append(node)
    for why, nodes in sorted(by_reason.items(), key=lambda item: -len(item[1])):
        yield Line(f"{counted(len(nodes), 'node')}: {why}")
        names = (" ".join(filter(None, (it["op"], it["name"]))) or f"node {it['node']}" for it in nodes)
        yield Line(listed(names, 3), "quiet")
