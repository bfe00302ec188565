"""The rows of a search, and its folds as subsets of them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastlin.data.matrices import Array, Matrix, as_matrix
from fastlin.training.folds import Split
from fastlin.training.labels import (
    Labels,
    as_label_matrix,
    as_labels,
    as_weights,
    class_totals,
    encode,
    read_labels,
    weigh_classes,
)


class Dataset:
    """Each split has the numbers of the rows to train on, and of those to hold out."""

    keeps_classes = False  # whether a fold's model has also the classes that its rows lack

    def __init__(
        self,
        X: Any,
        y: Any,
        splits: Sequence[Split],
        sample_weight: Any = None,
        offset: Any = None,
        multilabel: bool = False,
    ) -> None:
        self.table = X  # as it was given, for the names of its columns
        self.X = _by_rows(as_matrix(X, compact=True))
        self.multilabel = multilabel
        self.y: Any = (
            None if y is None else (as_label_matrix if multilabel else as_labels)(y, self.X.rows)
        )
        self.sample_weight = as_weights(sample_weight, self.X.rows)
        self.offset = None if offset is None else np.asarray(offset)
        if self.offset is not None and self.offset.shape[:1] not in ((), (self.X.rows,)):
            raise ValueError(f"offset has shape {self.offset.shape}, but X {self.X.rows} rows.")
        self.splits = splits

    @cached_property
    def encoded(self) -> tuple[Array, Array]:
        """The classes, and each row's place among them."""
        return encode(as_labels(self.y, self.X.rows))

    def folds(self) -> list["Fold"]:
        return [
            Fold(number, Subset(self, train), Subset(self, test))
            for number, (train, test) in enumerate(self.splits)
        ]


class Subset:
    """Some rows of a dataset. They may repeat, as in the bootstrap."""

    def __init__(self, whole: Dataset, rows: Array) -> None:
        self.whole = whole
        self.rows = rows = np.arange(whole.X.rows)[rows]  # it may have been a mask
        self.X = whole.X.take(rows)
        self.y: Any = self.of(whole.y)
        self.sample_weight = self.of(whole.sample_weight)
        self.offset = {} if whole.offset is None else {"offset": self.of(whole.offset)}  # a keyword

    def of(self, values: Array | None) -> Array | None:
        """Its share of what the dataset has for each row."""
        return values[self.rows] if values is not None and values.ndim else values

    @cached_property
    def codes(self) -> Array:
        return self.whole.encoded[1][self.rows]

    @cached_property
    def class_places(self) -> Array:
        """Of the classes that occur in these rows, among those of the dataset."""
        return np.bincount(self.codes).nonzero()[0]

    def labels(self, class_weight: Any) -> Labels:
        if not self.whole.keeps_classes:
            return read_labels(self.y, len(self.rows), self.sample_weight, class_weight)
        names = self.whole.encoded[0]
        totals = class_totals(self.codes, self.sample_weight, len(names))
        return Labels(weigh_classes(names, totals, class_weight), self.codes, self.sample_weight)

    @cached_property
    def counts(self) -> Array:
        """The weight here of each row of the whole dataset."""
        return np.bincount(self.rows, self.sample_weight, self.whole.X.rows).astype(float)


class Fold(NamedTuple):
    number: int
    train: Subset
    test: Subset


def _by_rows(X: Matrix) -> Matrix:
    """A subset is read a row at a time, so a table that lies by columns is copied, once."""
    if X.sparse or abs(X.source.strides[1]) <= abs(X.source.strides[0]):
        return X
    return as_matrix(np.ascontiguousarray(X.source))
