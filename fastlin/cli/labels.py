"""From labels as a file spells them to a model's classes, and back."""

import unicodedata
from collections.abc import Hashable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation

import numpy as np
from numpy.typing import NDArray

from fastlin.models.loading import AnyModel
from fastlin.readers.tables import Words
from fastlin.readers.tables.cells import NUMBER, NUMBERS

MISSING_WORD, UNKNOWN_WORD = -1, -2


def class_values(spellings: list[str]) -> NDArray:
    """Integers, if each spelling is a different one; otherwise the text itself."""
    values = np.array([_number(spelling) for spelling in spellings], float)  # NaN for text
    whole = (values == values.round()) & (np.abs(values) < 2**53)
    if whole.all() and len(np.unique(values)) == len(values):
        return values.astype(np.int64)
    return np.array(spellings)


def class_names(model: AnyModel) -> list[str]:
    if model.columns is not None:
        return model.columns.label_spellings
    return [str(label) for label in model.classes]


def find_words(words: Sequence[str], known: Sequence[str], decimal: str = ".") -> list[int]:
    """Each word's position among the `known` ones, or UNKNOWN_WORD.

    A word that is not spelled like any of them goes by its value: 2.0 finds 2, and TRUE finds true.
    """
    by_spelling = {word: position for position, word in enumerate(known)}
    if by_spelling.keys() >= set(words):
        return [by_spelling[word] for word in words]
    by_value: dict[Hashable, int] = {}
    for position, word in enumerate(known):
        value = _value(word, decimal)
        by_value[value] = UNKNOWN_WORD if value in by_value else position  # 1.0 is not 1 or 01
    return [
        by_spelling[word]
        if word in by_spelling
        else by_value.get(_value(word, decimal), UNKNOWN_WORD)
        for word in words
    ]


def true_classes(labels: Words, model: AnyModel) -> NDArray:
    """Each row's position among the model's classes, or MISSING_WORD, or UNKNOWN_WORD."""
    return np.array([*find_words(labels.distinct, class_names(model)), MISSING_WORD])[labels.codes]


def predicted_classes(model: AnyModel, X: object) -> NDArray:
    """Each row's predicted position among the model's classes."""
    order = np.argsort(model.classes)
    return order[np.searchsorted(model.classes, model.predict(X), sorter=order)]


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


def resemblance(unknown: Sequence[str], known: Sequence[str]) -> tuple[bool, str]:
    """Whether an unknown word looks like a known one, and those two or any other pair, in words."""
    by_gist = {gist(word): word for word in known}
    word = next((word for word in unknown if gist(word) in by_gist), unknown[0])
    twin = by_gist.get(gist(word), known[0])
    return gist(word) in by_gist, f"{word[:40]!r}, where training has {twin[:40]!r}"


def _value(word: str, decimal: str) -> Hashable:
    """Exact, as keys of 17 digits or more can round to the same float."""
    if NUMBER.fullmatch(word) or NUMBERS[decimal].fullmatch(word):
        with suppress(InvalidOperation):  # an exponent of 19 digits
            return Decimal(word.replace(",", "."))
    return word.lower() if word.lower() in ("true", "false") else unicodedata.normalize("NFC", word)


def _number(word: str) -> float | None:
    return float(word) if NUMBER.fullmatch(word) else None
