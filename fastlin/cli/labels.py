"""From labels as a file spells them to a model's classes, and back."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastlin.models.loading import AnyModel
from fastlin.readers.tables import Words

NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
NO_LABEL, UNKNOWN_LABEL = -1, -2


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


def find_classes(spellings: Sequence[str], names: Sequence[str]) -> list[int]:
    """Each label's position among `names`, by its spelling or else its value: +1 finds 1."""
    by_spelling = {name: position for position, name in enumerate(names)}
    by_value = {_number(name): position for position, name in enumerate(names)}
    by_value.pop(None, None)
    return [by_spelling.get(word, by_value.get(_number(word), UNKNOWN_LABEL)) for word in spellings]


def true_classes(labels: Words, model: AnyModel) -> NDArray:
    """Each row's position among the model's classes, or NO_LABEL, or UNKNOWN_LABEL."""
    return np.array([*find_classes(labels.distinct, class_names(model)), NO_LABEL])[labels.codes]


def predicted_classes(model: AnyModel, X: object) -> NDArray:
    """Each row's predicted position among the model's classes."""
    order = np.argsort(model.classes)
    return order[np.searchsorted(model.classes, model.predict(X), sorter=order)]


def gist(word: str) -> str | float:
    """What remains of a word without its case, its Unicode form, or the spelling of a number."""
    number = _number(word)
    return unicodedata.normalize("NFKC", word).casefold().rstrip(".") if number is None else number


def look_alikes(words: Sequence[str]) -> tuple[str, str] | None:
    """Two of these distinct words that are probably one, typed in two ways."""
    first: dict[str | float, str] = {}
    for word in words:
        if first.setdefault(gist(word), word) != word:
            return first[gist(word)], word
    return None


def _number(word: str) -> float | None:
    return float(word) if NUMBER.fullmatch(word) else None
