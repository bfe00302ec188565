"""Turns a table into a matrix: gaps filled, numbers scaled, text one-hot."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlin._native.machine import require_memory
from fastlin.tables.faults import place, refuse_strays
from fastlin.tables.layout import TableLayout
from fastlin.tables.names import ColumnNames
from fastlin.tables.scaling import Method, Scaling, fits_dense
from fastlin.tables.table import Table
from fastlin.tables.wording import counted
from fastlin.tables.words import MISSING_WORD, UNKNOWN_WORD

BLOCK_ENTRIES = 2**16  # rows are turned from columns in blocks that stay in the cache
LEAST_BLOCK_ROWS = 64


@dataclass(frozen=True, eq=False)
class Features:
    """A table's rows, one step short of a matrix. The arrays have a line for each column."""

    numbers: NDArray  # with the gaps filled
    gaps: dict[int, NDArray]  # for each line of `numbers` that had any, a mask of them
    hot: NDArray  # the feature that is 1, MISSING_WORD or UNKNOWN_WORD
    n_features: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape[1], self.n_features

    @property
    def suits_dense(self) -> bool:
        return fits_dense(self.shape, self.numbers.size + self.hot.size)

    def with_means_of(self, rows: NDArray) -> Self:
        """The same rows, with gaps filled from these alone."""
        numbers = self.numbers.copy() if self.gaps else self.numbers
        for line, missing in self.gaps.items():
            known = numbers[line, rows[~missing[rows]]]
            np.copyto(numbers[line], known.mean() if len(known) else 0, where=missing)
        return replace(self, numbers=numbers)

    def learn_scaling(self, method: Method, rows: NDArray | None = None) -> Scaling:
        """One-hot features stay 0 or 1."""
        numbers = self.numbers if rows is None else self.numbers.take(rows, axis=1)
        return Scaling.learn(numbers.T, method).widened(self.n_features)

    def matrix(self, scaling: Scaling | None = None, dense: bool | None = None) -> Any:
        """An array or a CSR array: by default, whichever suits."""
        if scaling is not None and not scaling.touches_only(len(self.numbers)):
            return scaling.apply(self.matrix(None, dense))
        dense = self.suits_dense if dense is None else dense
        return self._dense(scaling) if dense else self._sparse(scaling)

    def notes(self, unknown: str = "not seen in training") -> list[str]:
        """What was filled in."""
        outcomes = [
            (self.gaps.values(), "missing number", "set to the training mean"),
            (self.hot == MISSING_WORD, "empty text cell", "put in no category"),
            (self.hot == UNKNOWN_WORD, "text cell", f"{unknown}, put in no category"),
        ]
        return [
            f"{counted(number, noun)} {outcome}"
            for lines, noun, outcome in outcomes
            if (number := sum(map(int, map(np.count_nonzero, lines))))
        ]

    def _blocks(self, scaling: Scaling | None) -> Iterator[tuple[slice, NDArray, NDArray]]:
        """Some rows, their scaled numbers, and their hot features, each rows × columns."""
        count = len(self.numbers)
        step = max(BLOCK_ENTRIES // (count + len(self.hot) or 1), LEAST_BLOCK_ROWS)
        for start in range(0, self.shape[0], step):
            rows = slice(start, start + step)
            numbers = self.numbers[:, rows].T
            if scaling is not None:
                numbers = numbers - scaling.centre[:count]
                numbers *= scaling.factor[:count]
            yield rows, numbers, self.hot[:, rows].T

    def _dense(self, scaling: Scaling | None) -> NDArray:
        n_rows, n_features = self.shape
        require_memory(8 * n_rows * n_features, f"A dense table of {n_rows:,} × {n_features:,}")
        X = np.zeros(self.shape)
        for rows, numbers, hot in self._blocks(scaling):
            X[rows, : len(self.numbers)] = numbers
            starts = np.arange(len(hot))[:, None] * n_features
            X[rows].ravel()[(starts + hot).T[hot.T >= 0]] = 1
        return X

    def _sparse(self, scaling: Scaling | None) -> Any:
        """Every row gets an entry for each column of the table, and then loses its zeros."""
        from scipy.sparse import csr_array

        n_rows, count, width = self.shape[0], len(self.numbers), len(self.numbers) + len(self.hot)
        index = np.int32 if n_rows * width < 2**31 else np.int64
        values, indices = np.empty((n_rows, width)), np.empty((n_rows, width), index)
        for rows, numbers, hot in self._blocks(scaling):
            values[rows, :count], values[rows, count:] = numbers, hot >= 0
            indices[rows, :count], indices[rows, count:] = np.arange(count), hot.clip(0)
        starts = np.arange(n_rows + 1, dtype=index) * width
        X = csr_array((values.ravel(), indices.ravel(), starts), self.shape)
        X.eliminate_zeros()
        return X


def read_features(table: Table, names: ColumnNames, layout: TableLayout, rows: NDArray) -> Features:
    """The `rows` (a mask) of the columns that the layout names."""
    used = names.positions([*layout.means, *layout.categories])
    numeric, textual = used[: len(layout.means)], used[len(layout.means) :]
    chosen = slice(None) if rows.all() else rows
    numbers = np.empty((len(numeric), np.count_nonzero(rows)))
    gaps, strays, unfilled = {}, {}, []
    for line, (position, mean) in enumerate(zip(numeric, layout.means.values(), strict=True)):
        numbers[line] = table.numbers_in(position)[chosen]
        if np.isfinite(numbers[line]).all():
            continue
        if np.isinf(numbers[line]).any():
            strays[position] = int((np.isinf(table.numbers_in(position)) & rows).argmax())
        gaps[line] = np.isnan(numbers[line])
        np.copyto(numbers[line], mean, where=gaps[line])
        if math.isnan(mean):
            unfilled.append(place(table, names, position, int(gaps[line].argmax())))
    refuse_strays(table, names, strays, used, training=False)
    if unfilled:
        raise ValueError(
            f"{names.path}, {unfilled[0]}: the number is missing, and only a model from "
            "`fastlin train` or with a TableEncoder knows a mean to put there"
        )

    hot, first = np.empty((len(textual), numbers.shape[1]), np.int32), len(numeric)
    for features, position, levels in zip(hot, textual, layout.vocabularies.values(), strict=True):
        words = table.words(position)
        by_code = np.array([*levels.find(words.distinct, table.decimal), MISSING_WORD], np.int32)
        by_code[by_code >= 0] += first
        features[:] = by_code.take(words.codes[chosen])
        first += len(levels.known)
    return Features(numbers, gaps, hot, first)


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


def mean_of(numbers: NDArray) -> float:
    """Of those that are not NaN; NaN if there are none."""
    with np.errstate(invalid="ignore", over="ignore"):
        total, count = numbers.sum(dtype=float), len(numbers)
        if math.isnan(total):
            missing = np.isnan(numbers)
            total = np.where(missing, 0, numbers).sum(dtype=float)
            count -= int(np.count_nonzero(missing))
    return float(total) / count if count else math.nan
