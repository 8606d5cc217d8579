"""The pages of `doctor` and `check`: a line for each thing that was checked."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tidl_logparse.views.page import Line, Page, Tone, page
from tidl_logparse.wording import counted

if TYPE_CHECKING:
    from tidl_logparse.check.limits import Gate
    from tidl_logparse.doctor import Check

_TONES: dict[str, Tone] = {"failed": "error", "warning": "warning", "skipped": "warning"}


def _checked(status: str, message: str, fix: str | None = None) -> tuple[str, list[Line]]:
    lines = [Line(message, _TONES.get(status, "plain"))]
    if fix:
        lines.append(Line(f"Try: {fix}"))
    return status.upper() if status == "failed" else status, lines


def machine_checks(checks: "Sequence[Check]") -> Page:
    failed = sum(check.status == "failed" for check in checks)
    headline = f"A compile would fail here: {counted(failed, 'check')} failed" if failed else "No check failed"
    sections = [_checked(check.status, check.message, check.fix) for check in checks]
    return page(Line(headline, "error" if failed else "good"), *sections)


def gate_results(name: str, by_compile: "Sequence[Sequence[Gate]]", *, passed: bool) -> Page:
    sections = []
    for number, gates in enumerate(by_compile, 1):
        if len(by_compile) > 1:
            sections.append(("", [Line(f"Compile {number} of {len(by_compile)}:")]))
        sections += [_checked(gate.status, gate.message) for gate in gates]
    return page(Line(f"{'passed' if passed else 'failed'}: {name}", "good" if passed else "error"), *sections)
