"""Numbers, lists and names, as they stand in a sentence or a cell."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from pathlib import PurePath
from string import ascii_uppercase

MISSING = "-"

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKUP = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])|^[#+=/-]")
_AUTOLINK = re.compile(r"[@#!%:](?=\w)|:(?=//)|www(?=\.)")


def printable(text: str) -> str:
    """Control characters spelled out, so that they show and do not act."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_markdown(text: str) -> str:
    """Text that stays text. An unseen word joiner keeps GitHub and GitLab from making mentions and links of it."""
    return _AUTOLINK.sub("\\g<0>&#8288;", escape_markdown(text))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]], right_aligned: Sequence[bool]) -> str:
    """The cells must be Markdown already."""
    rule = ["---:" if is_right else "---" for is_right in right_aligned]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def escape_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(items: Iterable[object], most: int | None = None) -> str:
    texts = [str(item) for item in items]
    text = ", ".join(texts[:most])
    if most and len(texts) > most:
        text += f" and {len(texts) - most:,} more"
    return text


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def nearest(name: str, known: Iterable[str]) -> list[str]:
    """Up to three known names that look like this one, whatever their case."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    return [by_lower[match] for match in get_close_matches(name.lower(), by_lower, n=3)]


def not_found(what: str, name: str, known: Iterable[str]) -> str:
    hint = listed(nearest(name, known))
    return f"No {what} is named {name!r}" + (f" (nearest: {hint})." if hint else ".")


def size(size_bytes: float) -> str:
    for unit, step in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if abs(size_bytes) >= step:
            decimals = 1 if abs(size_bytes) >= 10 * step else 2
            return f"{size_bytes / step:.{decimals}f} {unit}"
    return f"{size_bytes:.0f} B"


def macs(count: float) -> str:
    if abs(count) >= 1e9:
        return f"{count / 1e9:,.4f} GMAC"
    return f"{count / 1e6:.1f} MMAC" if abs(count) >= 1e6 else f"{count:,.0f} MAC"


def duration(microseconds: float) -> str:
    return f"{microseconds / 1000:,.2f} ms" if abs(microseconds) >= 1000 else f"{microseconds:.1f} µs"


def megabytes(amount: float) -> str:
    return f"{amount:,.2f} MB"


def decibels(ratio_db: float) -> str:
    return f"{ratio_db:.1f} dB"


def whole(number: float) -> str:
    return f"{number:,.0f}"


def exactly(show: Callable[[float], str], number: float) -> str:
    """In the unit of `show`, with all its digits."""
    units: dict[object, str] = {size: "{:,.0f} B", macs: "{:,.0f} MAC", duration: "{:,.3f} µs", megabytes: "{:,.6f} MB"}
    return units.get(show, "{:,.9g}").format(number)


def apart(show: Callable[[float], str], a: float, b: float) -> tuple[str, str]:
    """Two numbers, with more digits if they would look the same."""
    if a != b and show(a) == show(b):
        return exactly(show, a), exactly(show, b)
    return show(a), show(b)


def share(part: float) -> str:
    return "<0.1 %" if 0 < part < 0.0005 else f"{100 * part:.1f} %"


def share_with_margin(part: float, margin: float) -> str:
    return f"{100 * part:.0f} % ± {max(100 * margin, 1):.0f}"


def growth(before: float, after: float) -> str:
    if not before:
        return ""
    percent = 100 * (after - before) / before
    decimals = 3 if 0 < abs(percent) < 0.05 else 1
    return f"{percent:+.{decimals}f} %".replace("-", "−")


def dims(sizes: Sequence[int | None] | None) -> str:
    if sizes is None:
        return MISSING
    return "×".join("?" if axis is None else str(axis) for axis in sizes) or "scalar"


def cell(value: object) -> str:
    """Any value of a table, whole."""
    if isinstance(value, tuple):
        return ", ".join(map(cell, value))
    if isinstance(value, float):
        return f"{value:.9g}"
    return MISSING if value is None else str(value)


def short_names(*paths: str) -> list[str]:
    """The shortest ends of the paths that tell them apart; equal paths get a letter each."""
    parts = [PurePath(path).parts for path in paths]
    for count in range(1, max(map(len, parts)) + 2):
        names = [str(PurePath(*path[-count:])) for path in parts]
        if len(set(names)) == len(set(parts)):
            break
    distinct = []
    for index, name in enumerate(names):
        letter = ascii_uppercase[index % len(ascii_uppercase)]
        distinct.append(f"{name} ({letter})" if names.count(name) > 1 else name)
    return distinct


def span(low: float, high: float) -> str:
    return f"{low + 0:.3g} to {high + 0:.3g}"


def as_name(name: str) -> str:
    """A name that is only a number would be taken for a layer's number."""
    return f'"{name}"' if name.isdecimal() else name


def shortened(name: str, most: int, neighbours: Iterable[str] = ()) -> str:
    """The last part of a name that tells it from its neighbours. PyTorch ends nearly all names alike."""
    if len(name) <= most:
        return name
    others = set(neighbours) - {name}

    def part_before(end: int) -> str:
        mark = "…" if end < len(name) else ""
        room = most - len(mark)
        return name[:end] + mark if end <= room else "…" + name[end - max(room - 1, 0) : end] + mark

    # The operator at the end tells less than the module before it, unless a neighbour is of the same module.
    module = re.sub(r"(?<=.)/\w+_output_\d+$", "", name)
    is_telling = module != name and not any(other.startswith(module) for other in others)
    last_end = len(module if is_telling else name.removesuffix("_output_0"))
    parts = map(part_before, range(last_end, min(most - 1, last_end) - 1, -1))
    return min(parts, key=lambda part: sum(part.strip("…") in other for other in others))
