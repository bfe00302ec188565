"""A data file's rows, ready for a model."""

from dataclasses import dataclass, field
from typing import Any, Self

from numpy.typing import NDArray

from fastlin.tables.encoding import Features
from fastlin.tables.layout import TableLayout
from fastlin.tables.scaling import Method, Scaling
from fastlin.tables.table import Coded, Words


@dataclass(frozen=True)
class PlainFeatures:
    """Like a table's Features, for a matrix that has neither text nor gaps."""

    X: Any
    gaps = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    def with_means_of(self, rows: NDArray) -> Self:
        return self

    def learn_scaling(self, method: Method, rows: NDArray | None = None) -> Scaling:
        return Scaling.learn(self.X if rows is None else self.X[rows], method)

    def matrix(self, scaling: Scaling | None = None) -> Any:
        return self.X if scaling is None else scaling.apply(self.X)


@dataclass(frozen=True)
class LabelSets:
    """Any number of labels a row: row i has `distinct[j]` where `present[i, j]` is 1."""

    distinct: list[str]
    present: Any  # CSR


@dataclass(frozen=True)
class Kept:
    """A column to copy to the output."""

    name: str
    cells: Coded
    stored: Any = None  # as Arrow had it, if the file is Parquet


Labels = Words | LabelSets | NDArray  # classes, sets of labels, or numbers with NaN for none


@dataclass(frozen=True)
class FileData:
    features: Features | PlainFeatures
    labels: Labels | None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # shown even with --quiet
    layout: TableLayout | None = None  # of a table
    index_base: int = 1  # of an svmlight file
    labels_are_classes: bool = False  # on the user's word, however many there are
    weights: NDArray | None = None
    offset: NDArray | None = None
    kept: list[Kept] = field(default_factory=list)
