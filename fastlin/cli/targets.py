"""From the labels of a training file to what a model is fitted to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.dataset import FileData, LabelSets
from fastlin.cli.labels import class_values
from fastlin.models.base import Task
from fastlin.tables.cells import is_number, to_number
from fastlin.tables.table import Words
from fastlin.tables.wording import listed
from fastlin.tables.words import UNKNOWN_WORD, Vocabulary

MOST_FRACTIONAL_CLASSES = 100


@dataclass(frozen=True)
class Target:
    task: Task
    y: Any
    classes: NDArray = field(default_factory=lambda: np.empty(0))  # in the model's order
    spellings: list[str] = field(default_factory=list)

    def class_weights(self, text: str) -> Any:
        """Reads --class-weight, whose labels are spelled as in the data file."""
        if text == "balanced":
            return text
        if self.task == "multilabel":
            raise ValueError("--class-weight can only be 'balanced' for a multilabel file")
        weights = {}
        for item in text.split(","):
            label, _, weight = item.rpartition("=")
            [position] = Vocabulary(self.spellings).find([label.strip()])
            try:
                if position == UNKNOWN_WORD:
                    raise ValueError(f"the labels are {listed(self.spellings)}")
                weights[self.classes[position].item()] = float(weight)
            except ValueError as error:
                raise ValueError(f"--class-weight: {item!r} is not LABEL=WEIGHT; {error}") from None
        return weights


def target_of(data: FileData, task: Task, path: str) -> Target:
    labels = data.labels
    if task == "novelty detection":
        return Target(task, None)
    if labels is None or not len(labels if isinstance(labels, np.ndarray) else labels.distinct):
        raise ValueError(f"{path} has no labels")
    if isinstance(labels, np.ndarray):
        return Target(task, labels)
    if len(labels.distinct) == 1:
        raise ValueError(f"{path} has only one class, {labels.distinct[0]!r}; training needs two")
    values = class_values(labels.distinct)
    if isinstance(labels, LabelSets):
        return Target("multilabel", labels.present, values, labels.distinct)
    if not data.labels_are_classes:
        _refuse_measurements(labels, data, path)
    order = np.argsort(values)
    return Target(task, values[labels.codes], values[order], [labels.distinct[i] for i in order])


def _refuse_measurements(labels: Words, data: FileData, path: str) -> None:
    numbers = [word.replace(",", ".") for word in labels.distinct if is_number(word)]
    n_fractional = sum(not to_number(word, ".").is_integer() for word in numbers)
    n_rows, n_labels = len(labels.codes), len(labels.distinct)
    if n_fractional > MOST_FRACTIONAL_CLASSES or n_labels > max(30, n_rows / 2):
        look = "the label looks continuous" if n_fractional else "they look like counts or names"
        way_out = (
            ". If they are classes, give the label to --categorical too" if data.layout else ""
        )
        raise ValueError(
            f"{path} has {n_labels:,} different labels in {n_rows:,} rows: {look}. "
            f"To predict numbers, give --model linear-svr or svr{way_out}"
        )
