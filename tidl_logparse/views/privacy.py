"""A report is posted in public. So it holds only TIDL's own lines of a log, and no user's name."""

import re

from tidl_grammars.console.messages import Message
from tidl_logparse.knowledge import catalogue
from tidl_logparse.knowledge.catalogue import Finding
from tidl_logparse.run import Run

_HOME = re.compile(r"""(?:(?:/[\w.-]{1,80}){0,8}/(?:home|Users)/|\b[A-Z]:\\+Users\\+)[^/\\\s'"<>&]+""")
_FRAME = re.compile(r'\s*(?:File ".*", line \d+|Traceback \(most recent call last\))')


def without_homes(text: str) -> str:
    return _HOME.sub("~", text)


def own_message(finding: Finding) -> str:
    is_foreign = finding.kind.code == "unknown-error" and "TIDL" not in finding.message
    return "The log has an error that may be another program's" if is_foreign else finding.message


def own_lines(run: Run, source: str, lines: dict[int, str]) -> dict[int, str]:
    """Those that a grammar knows as TIDL's, and the places and the exception of a traceback."""
    entries = (entry for parsed in run.files.parsed if parsed.file.source == source for entry in parsed.entries)
    known = {entry.line for entry in entries if entry.line in lines and _is_own(entry.record)}
    return {number: text for number, text in lines.items() if number in known or _FRAME.match(text)}


def _is_own(record: object) -> bool:
    if not isinstance(record, Message) or record.raised or "TIDL" in record.text:
        return True
    kind = catalogue.classify(record.text)
    return kind is not None and kind.code != "unknown-error"
