"""Numbers and lists, as they stand in a sentence."""

from collections.abc import Iterable
from difflib import get_close_matches


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def listed(items: Iterable[object], most: int = 10) -> str:
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def nearest(name: str, known: Iterable[str]) -> list[str]:
    """Up to three known names that look like this one, whatever their case."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    return [by_lower[match] for match in get_close_matches(name.lower(), by_lower, n=3)]


def not_found(what: str, name: str, known: Iterable[str]) -> str:
    hint = ", ".join(nearest(name, known))
    return f"no {what} is named {name!r}" + (f"; nearest: {hint}" if hint else "")
