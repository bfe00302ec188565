"""Counts and lists, as messages give them."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: Sequence[str], limit: int = 12) -> str:
    shown = ", ".join(map(printable, words[:limit]))
    return shown if len(words) <= limit else f"{shown} and {len(words) - limit:,} more"


def printable(word: str) -> str:
    """Escapes line breaks, and whatever else a terminal would obey."""
    return word if word.isprintable() else repr(word)


def escaped(text: str) -> str:
    """Names from a file cannot break the line, or give orders to the terminal."""
    return "".join(sign if sign.isprintable() else repr(sign)[1:-1] for sign in text)
