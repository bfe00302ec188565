"""Matches categories and labels to those of training, however they are spelled."""

import unicodedata
from collections.abc import Hashable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import cached_property

from fastlin.tables.cells import NUMBER, NUMBERS

MISSING_WORD, UNKNOWN_WORD = -1, -2


class Vocabulary:
    """The `known` words, indexed once for any number of searches."""

    def __init__(self, known: Sequence[str]) -> None:
        self.known = known
        self._by_spelling = {word: position for position, word in enumerate(known)}
        self._by_value: dict[str, dict[Hashable, int]] = {}  # for each decimal mark

    def find(self, words: Sequence[str], decimal: str = ".") -> list[int]:
        """Each word's position among the known ones, or UNKNOWN_WORD.

        A word that is spelled like none of them goes by its value: 2.0 finds 2, TRUE finds true.
        """
        by_spelling = self._by_spelling
        return [
            by_spelling[word] if word in by_spelling else self._find_value(word, decimal)
            for word in words
        ]

    def resemblance(self, unknown: Sequence[str]) -> tuple[bool, str]:
        """Whether an unknown word looks like a known one, and those two or any other pair."""
        word = next((word for word in unknown if gist(word) in self._by_gist), unknown[0])
        twin = self._by_gist.get(gist(word), self.known[0])
        return gist(word) in self._by_gist, f"{word[:40]!r}, where training has {twin[:40]!r}"

    def _find_value(self, word: str, decimal: str) -> int:
        if decimal not in self._by_value:
            found: dict[Hashable, int] = {}
            for position, known in enumerate(self.known):
                value = _value(known, decimal)
                found[value] = UNKNOWN_WORD if value in found else position  # 1.0 is not 1 or 01
            self._by_value[decimal] = found
        return self._by_value[decimal].get(_value(word, decimal), UNKNOWN_WORD)

    @cached_property
    def _by_gist(self) -> dict[Hashable, str]:
        return {gist(word): word for word in self.known}


def gist(word: str) -> Hashable:
    """What remains of a word without its case, its Unicode form, or the spelling of a number."""
    value = _value(word, ".")
    if isinstance(value, Decimal):
        return value
    return unicodedata.normalize("NFKC", word).casefold().strip().rstrip(".")


def look_alikes(words: Sequence[str]) -> tuple[str, str] | None:
    """Two of these distinct words that are probably one, typed in two ways."""
    first: dict[Hashable, str] = {}
    for word in words:
        if first.setdefault(gist(word), word) != word:
            return first[gist(word)], word
    return None


def _value(word: str, decimal: str) -> Hashable:
    """Exact, as keys of 17 digits or more can round to the same float."""
    if NUMBER.fullmatch(word) or NUMBERS[decimal].fullmatch(word):
        with suppress(InvalidOperation):  # an exponent of 19 digits
            return Decimal(word.replace(",", "."))
    return word.lower() if word.lower() in ("true", "false") else unicodedata.normalize("NFC", word)
