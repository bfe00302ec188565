"""From labels as a file spells them to a model's classes, and back."""

import numpy as np
from numpy.typing import NDArray

from fastlin.models.loading import AnyModel
from fastlin.readers.tables import Words
from fastlin.tables.cells import NUMBER
from fastlin.tables.words import MISSING_WORD, Vocabulary

WITHOUT_CLASSES = {"regression": [], "novelty detection": ["-1", "1"]}


def class_values(spellings: list[str]) -> NDArray:
    """Integers, if each spelling is a different one; otherwise the text itself."""
    values = np.array([_number(spelling) for spelling in spellings], float)  # NaN for text
    whole = (values == values.round()) & (np.abs(values) < 2**53)
    if whole.all() and len(np.unique(values)) == len(values):
        return values.astype(np.int64)
    return np.array(spellings)


def class_names(model: AnyModel) -> list[str]:
    if model.task in WITHOUT_CLASSES:
        return WITHOUT_CLASSES[model.task]
    if model.columns is not None and model.columns.from_file:
        return model.columns.label_spellings
    return [str(label) for label in model.classes]


def true_classes(labels: Words, model: AnyModel) -> NDArray:
    """Each row's position among the model's classes, or MISSING_WORD, or UNKNOWN_WORD."""
    found = Vocabulary(class_names(model)).find(labels.distinct)
    return np.array([*found, MISSING_WORD])[labels.codes]


def _number(word: str) -> float | None:
    return float(word) if NUMBER.fullmatch(word) else None
