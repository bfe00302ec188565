"""The wording of summaries."""

import sys
from collections.abc import Iterable
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.labels import class_names, true_classes
from fastlin.models.linear import LinearModel
from fastlin.models.loading import AnyModel
from fastlin.readers.tables import Words
from fastlin.tables.wording import counted, listed
from fastlin.tables.words import MISSING_WORD, UNKNOWN_WORD, Vocabulary


def show(lines: Iterable[tuple[str, str]], file: TextIO | None = None) -> None:
    """Prints topics and their facts in two columns, by default to standard error."""
    for topic, fact in lines:
        print(f"{topic:<10}{fact}", file=file or sys.stderr)


def describe_classes(model: AnyModel) -> str:
    return f"{len(model.classes)}: {listed(class_names(model))}"


def describe_accuracy(predicted: NDArray, labels: Words, model: AnyModel) -> str:
    truth = true_classes(labels, model)
    right, total = (predicted == truth).sum(), (truth != MISSING_WORD).sum()
    text = f"{100 * right / total:.6g}% ({right:,} of {total:,})"
    if len(unknown := labels.codes[truth == UNKNOWN_WORD]):
        words = [labels.distinct[code] for code in np.unique(unknown)]
        _, example = Vocabulary(class_names(model)).resemblance(words)
        text += f"; {counted(len(unknown), 'row')} with a label that training never saw ({example})"
    return text


def describe_categories(categories: dict[str, list[str]]) -> str:
    return listed([f"{name} ({len(levels):,})" for name, levels in categories.items()])


def gives_probabilities(model: AnyModel) -> bool:
    return model.link != "none" if isinstance(model, LinearModel) else model.calibration is not None
