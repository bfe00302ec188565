"""A data file's rows, ready for a model."""

from dataclasses import dataclass, field
from typing import Any, Self

from numpy.typing import NDArray

from fastlin.data.matrices import as_matrix, check_values
from fastlin.tables.encoding import Features
from fastlin.tables.layout import TableLayout
from fastlin.tables.scaling import Method, Scaling
from fastlin.tables.table import Words


@dataclass(frozen=True)
class PlainFeatures:
    """Like a table's Features, for a matrix that has neither text nor gaps."""

    X: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    def with_means_of(self, rows: NDArray) -> Self:
        return self

    def learn_scaling(self, method: Method, rows: NDArray | None = None) -> Scaling:
        check_values(as_matrix(self.X))
        return Scaling.learn(self.X if rows is None else self.X[rows], method)

    def matrix(self, scaling: Scaling | None = None) -> Any:
        return self.X if scaling is None else scaling.apply(self.X)


@dataclass(frozen=True)
class Dataset:
    features: Features | PlainFeatures
    labels: Words | None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # shown even with --quiet
    layout: TableLayout | None = None  # of a table
    index_base: int = 1  # of an svmlight file
    labels_are_classes: bool = False  # on the user's word, however many there are
