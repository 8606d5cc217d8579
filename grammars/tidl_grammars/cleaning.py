"""Removes what terminals, CI systems, boards and forums add to a log. Line numbers stay."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")

_FIRST_LINES = 1 << 16
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_STAMP = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z][a-z] [ \d]?\d )?{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?"
_LEVEL = "(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)"
_LOGGER = r"[a-z_][\w.]{0,80}"
_AFTER_A_STAMP = (
    r"\d\d[OE]\+?",  # GitLab's stream
    r"[\w.-]{1,80} [\w./@()-]{1,80}\[\d+\]:",  # journalctl's host and program
    rf"- [\w.]{{1,80}} - {_LEVEL} -",  # Python's logging, in its usual formats
    rf"- {_LEVEL} -(?: {_LOGGER} -)?",
    rf"(?:{_LOGGER} +)?(?:\[{_LEVEL}\]|DEBUG|INFO)(?= |\n)(?: +{_LOGGER}:(?= |\n))?",
    rf"\| {_LEVEL} +\|(?: [\w.:<>]{{1,200}} -)?",
)
_PREFIXES = (
    r"[^\t\n]{1,200}\t[^\t\n]{1,200}\t\ufeff?(?=\d{4}-)",  # the job and the step, from `gh run view --log`
    rf"\[{_STAMP}\]:?",
    rf"{_STAMP}(?: (?:{'|'.join(_AFTER_A_STAMP)})|:)?",
    rf"(?:DEBUG|INFO):[A-Za-z_][\w.]{{0,80}}:|{_LEVEL}:{_LOGGER}:|\[(?:DEBUG|INFO)\]",  # logging without a time
    r"(?:[A-Za-z][\w.-]{0,80}[-_]\d+|[a-z][\w.-]{0,80} ) +\|(?= |\n)",  # docker compose, also with a container_name
    r"#\d+ \d+\.\d+",  # BuildKit
    r"(?:[^\r\n|]{0,120}[:|] )? {0,2}\d+%\|[^\r\n\[]{0,200}\[[\d:]+<[^\]\r\n]{0,200}\] *\r?",  # a tqdm bar
    r"\[?(?:C[67]x|M[CP]U\d)_\d *\]",  # a board's core
    r"\d+\.\d+ ?s:",  # a board's or OpenVX's running clock
    r">(?= |\n|>)",  # a quoted reply
)
PREFIX = rf"(?:{'|'.join(_PREFIXES)})"
# Anchoring on \n is six times as fast as (?m)^.
_PREFIXED_LINE = re.compile(rf"([\n\r]) *{PREFIX}(?: *{PREFIX}){{0,8}} ?")
# A bar after a time is a separator only if every line has it, since a table's rows begin with a bar too.
_STAMP_AND_BAR = re.compile(rf"(\n *{_STAMP})(?<!Z) \|(?! {_LEVEL} )")
_STAMP_WITHOUT_BAR = re.compile(rf"\n *{_STAMP} +[^|\s]")


def plain_lines(text: str) -> str:
    """The text with LF line ends and ordinary spaces."""
    if "\r" in text:
        text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    return _replaced(_replaced(text, "\xa0", " "), "\0", "")


def without_colours(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "\t" in text:
        # Only its tabs show where the prefix of `gh` ends.
        text = without_prefixes(text).replace("\t", " ")
    return text


def without_prefixes(text: str) -> str:
    text = "\n" + text
    if _STAMP_AND_BAR.search(text, 0, _FIRST_LINES) and not _STAMP_WITHOUT_BAR.search(text, 0, _FIRST_LINES):
        text = _STAMP_AND_BAR.sub(r"\1", text)
    text = _PREFIXED_LINE.sub(r"\1", text)
    return text[1:]


def begins_many_lines(start: str, text: str) -> bool:
    """Whether three lines in a row begin like this, whatever their numbers are."""
    alike = re.sub(r"(?:\\ )+", " +", re.sub(r"[0-9]+", "[0-9]+", re.escape(start)))
    return bool(re.search(rf"(?m)^ *{alike}.*(?:\s{{1,200}}{alike}.*){{2}}", text))


def _replaced(text: str, old: str, new: str) -> str:
    """Looking first is several times as fast, where there is nothing to replace."""
    return text.replace(old, new) if old in text else text
