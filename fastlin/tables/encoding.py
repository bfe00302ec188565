"""Turns a table into a matrix: gaps filled, numbers scaled, text one-hot."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlin._native.machine import require_memory
from fastlin.data.matrices import as_matrix, check_values
from fastlin.tables.faults import first_rows, place, refuse_strays
from fastlin.tables.layout import TableLayout
from fastlin.tables.names import ColumnNames
from fastlin.tables.scaling import Method, Scaling, fits_dense
from fastlin.tables.table import Table
from fastlin.tables.wording import counted
from fastlin.tables.words import MISSING_WORD, UNKNOWN_WORD


@dataclass(frozen=True, eq=False)
class Features:
    """A table's rows, one step short of a matrix."""

    numbers: NDArray  # rows × numeric columns, NaN in the gaps
    means: NDArray  # what fills those
    hot: NDArray  # text columns × rows: the feature that is 1, MISSING_WORD or UNKNOWN_WORD
    n_features: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers), self.n_features

    @property
    def suits_dense(self) -> bool:
        return fits_dense(self.shape, self.numbers.size + self.hot.size)

    @property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.numbers).any())

    def with_means_of(self, rows: NDArray) -> Self:
        """The same rows, with gaps filled from these alone."""
        means = np.nan_to_num(means_of(self.numbers.T[:, rows].T))
        return type(self)(self.numbers, means, self.hot, self.n_features)

    def learn_scaling(self, method: Method, rows: NDArray | None = None) -> Scaling:
        """One-hot features stay 0 or 1."""
        numbers = self._filled() if rows is None else self._filled().T[:, rows].T
        if numbers.size:
            check_values(as_matrix(numbers))
        return Scaling.learn(numbers, method).widened(self.n_features)

    def matrix(self, scaling: Scaling | None = None, dense: bool | None = None) -> Any:
        """An array or a CSR array: by default, whichever suits."""
        numbers = self._filled()
        n_numeric = numbers.shape[1]
        if scaling is not None and scaling.touches_only(n_numeric):
            numbers -= scaling.centre[:n_numeric]
            numbers *= scaling.factor[:n_numeric]
            scaling = None
        dense = self.suits_dense if dense is None else dense
        X = self._dense(numbers) if dense else self._sparse(numbers)
        return X if scaling is None else scaling.apply(X)

    def notes(self, unknown: str = "not seen in training") -> list[str]:
        """What was filled in."""
        outcomes = [
            (np.isnan(self.numbers), "missing number", "set to the training mean"),
            (self.hot == MISSING_WORD, "empty text cell", "put in no category"),
            (self.hot == UNKNOWN_WORD, "text cell", f"{unknown}, put in no category"),
        ]
        return [
            f"{counted(number, noun)} {outcome}"
            for cells, noun, outcome in outcomes
            if (number := int(np.count_nonzero(cells)))
        ]

    def _filled(self) -> NDArray:
        numbers = self.numbers.copy("K")
        np.copyto(numbers, self.means, where=np.isnan(numbers))
        return numbers

    def _dense(self, numbers: NDArray) -> NDArray:
        n_rows, n_features = self.shape
        require_memory(8 * n_rows * n_features, f"A dense table of {n_rows:,} × {n_features:,}")
        X = np.zeros(self.shape)
        X[:, : numbers.shape[1]] = numbers
        starts = np.arange(n_rows) * n_features
        for hot in self.hot:
            X.ravel()[(starts + hot)[hot >= 0]] = 1
        return X

    def _sparse(self, numbers: NDArray) -> Any:
        """Every row gets an entry for each column of the table, and then loses its zeros."""
        from scipy.sparse import csr_array

        (n_rows, n_numeric), width = numbers.shape, numbers.shape[1] + len(self.hot)
        index = np.int32 if n_rows * width < 2**31 else np.int64
        values, indices = np.empty((n_rows, width)), np.empty((n_rows, width), index)
        values[:, :n_numeric], values[:, n_numeric:] = numbers, (self.hot >= 0).T
        indices[:, :n_numeric], indices[:, n_numeric:] = np.arange(n_numeric), self.hot.clip(0).T
        starts = np.arange(n_rows + 1, dtype=index) * width
        X = csr_array((values.ravel(), indices.ravel(), starts), self.shape)
        X.eliminate_zeros()
        return X


def read_features(table: Table, names: ColumnNames, layout: TableLayout, rows: NDArray) -> Features:
    """The `rows` (a mask) of the columns that the layout names."""
    used = names.positions([*layout.means, *layout.categories])
    numeric, textual = used[: len(layout.means)], used[len(layout.means) :]
    numbers, means = table.numbers(numeric), np.array(list(layout.means.values()), float)
    numbers[~rows] = 0
    refuse_strays(table, names, first_rows(np.isinf(numbers), numeric), used, training=False)
    if np.isnan(means).any():
        for position, row in first_rows(np.isnan(numbers), numeric).items():
            raise ValueError(
                f"{names.path}, {place(table, names, position, row)}: the number is missing, and "
                "only a model from `fastlin train` or with a TableEncoder knows a mean to put there"
            )

    hot, first = np.empty((len(textual), table.n_rows), np.int32), len(numeric)
    for line, position, levels in zip(hot, textual, layout.vocabularies.values(), strict=True):
        words = table.words(position)
        by_code = np.array([*levels.find(words.distinct, table.decimal), MISSING_WORD], np.int32)
        by_code[by_code >= 0] += first
        line[:] = by_code.take(words.codes)
        first += len(levels.known)
    if not rows.all():
        numbers, hot = numbers.T[:, rows].T, hot[:, rows]
    return Features(numbers, means, hot, first)


def read_complete(
    table: Table,
    names: ColumnNames,
    position: int,
    rows: NDArray,
    noun: str,
    least: float = -np.inf,
) -> NDArray:
    """The `rows` (a mask) of a column that must have a number in each."""
    numbers = table.numbers([position])[:, 0]
    for row in np.flatnonzero(rows & ~(np.isfinite(numbers) & (numbers >= least)))[:1]:
        wanted = "a number" if least == -np.inf else f"a number from {least:g} up"
        fault = f"{table.cell(position, row)[:40]!r} is not {wanted}"
        fault = "is missing" if np.isnan(numbers[row]) else fault
        raise ValueError(f"{names.path}, {place(table, names, position, row)}: the {noun} {fault}")
    return numbers[rows]


def means_of(numbers: NDArray) -> NDArray:
    """NaN for a column without numbers. Overwrites the gaps."""
    missing = np.isnan(numbers)
    np.copyto(numbers, 0, where=missing)
    with np.errstate(invalid="ignore"):
        return numbers.sum(axis=0) / (len(numbers) - np.count_nonzero(missing, axis=0))
