"""The pages of `doctor` and `check`: a line for each thing that was checked."""

from tidl_logparse.doctor import Check
from tidl_logparse.views.page import Line, Page, Tone, page
from tidl_logparse.wording import counted

_LABELS = {"failed": "FAILED"}
_TONES: dict[str, Tone] = {"failed": "error", "warning": "warning", "skipped": "warning"}


def machine_checks(checks: list[Check]) -> Page:
    failed = sum(check.status == "failed" for check in checks)
    headline = f"A compile would fail here: {counted(failed, 'check')} failed" if failed else "No check failed"
    sections = (
        (
            _LABELS.get(check.status, check.status),
            [
                Line(check.message, _TONES.get(check.status, "plain")),
                *([Line(f"Try: {check.fix}")] if check.fix else ()),
            ],
        )
        for check in checks
    )
    return page(Line(headline, "error" if failed else "good"), *sections)
