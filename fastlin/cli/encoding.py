"""Turns a table into a matrix: numbers as they are, text one-hot, gaps filled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlin.cli.faults import first_rows, place, refuse_strays
from fastlin.cli.labels import MISSING_WORD, UNKNOWN_WORD, find_words
from fastlin.cli.names import ColumnNames
from fastlin.cli.summary import counted
from fastlin.models.columns import TableLayout, fits_dense
from fastlin.readers.tables import Table


def encode(
    table: Table, names: ColumnNames, layout: TableLayout, rows: NDArray
) -> tuple[Any, list[str]]:
    """The matrix of the `rows` (a mask), and notes on what was filled in."""
    numeric, n_filled = _numeric_features(table, names, layout, rows)
    one_hot = _one_hot_features(table, names, layout, rows)
    n_missing, n_unseen = int((one_hot == MISSING_WORD).sum()), int((one_hot == UNKNOWN_WORD).sum())
    notes = [
        f"{counted(number, noun)} {outcome}"
        for number, noun, outcome in [
            (n_filled, "missing number", "set to the training mean"),
            (n_missing, "empty text cell", "put in no category"),
            (n_unseen, "text cell", "not seen in training, put in no category"),
        ]
        if number
    ]
    shape = len(numeric), numeric.shape[1] + sum(map(len, layout.categories.values()))
    hot_rows, hot_columns = np.nonzero(one_hot >= 0)
    hot = hot_rows, one_hot[hot_rows, hot_columns]
    if fits_dense(shape, numeric.size + one_hot.size):
        X = np.zeros(shape)
        X[:, : numeric.shape[1]], X[hot] = numeric, 1
        return X, notes

    from scipy import sparse

    X = sparse.csr_array(numeric)
    X.resize(shape)
    return X + sparse.csr_array((np.ones(len(hot_rows)), hot), shape), notes


def _numeric_features(
    table: Table, names: ColumnNames, layout: TableLayout, rows: NDArray
) -> tuple[NDArray, int]:
    positions = [names.position(name) for name in layout.means]
    numbers = table.numbers(positions)
    numbers[~rows] = 0
    used = positions + [names.position(name) for name in layout.categories]
    refuse_strays(table, names, first_rows(np.isinf(numbers), positions), used, training=False)
    missing = np.isnan(numbers)
    if n_missing := np.count_nonzero(missing):
        np.copyto(numbers, list(layout.means.values()), where=missing)
        for position, row in first_rows(np.isnan(numbers), positions).items():
            raise ValueError(
                f"{names.path}, {place(table, names, position, row)}: the number is missing, "
                "and only a model from `fastlin train` knows a mean to put there"
            )
    return numbers if rows.all() else numbers[rows], int(n_missing)


def _one_hot_features(
    table: Table, names: ColumnNames, layout: TableLayout, rows: NDArray
) -> NDArray:
    """For each row and text column, the feature that is 1; or MISSING_WORD, or UNKNOWN_WORD."""
    hot = np.empty((rows.sum(), len(layout.categories)), np.int64)
    first = len(layout.means)
    for column, (name, levels) in enumerate(layout.categories.items()):
        words = table.words(names.position(name))
        by_code = np.array([*find_words(words.distinct, levels, table.decimal), MISSING_WORD])
        by_code[by_code >= 0] += first
        hot[:, column] = by_code[words.codes[rows]]
        first += len(levels)
    return hot
