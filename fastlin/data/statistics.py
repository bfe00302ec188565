"""Where the columns lie and how widely they spread."""

from dataclasses import dataclass

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import LARGEST_VALUE, Array, Matrix, check_values

SURVEYED_ROWS = 1000  # at least
SURVEYED_ENTRIES = 2_000_000  # at most, beyond those


@dataclass(frozen=True)
class Survey:
    """Column statistics from a spread of rows. They steer solvers but never change an optimum."""

    mean: Array
    variance: Array
    tails: float  # the largest ratio of a column's deviation to its typical step


def survey(X: Matrix, weights: Array | None = None) -> Survey:
    rows = max(SURVEYED_ROWS, (40 if X.sparse else 2) * X.columns)
    rows = min(rows, max(SURVEYED_ROWS, SURVEYED_ENTRIES * X.rows // (X.entries + 1)))
    some, own_weights = X, weights
    if X.rows >= 2 * rows:
        places = spread_places(X.rows, rows)
        if weights is None or np.count_nonzero(weights[places]) >= rows // 4:
            some, own_weights = X.take(places), None if weights is None else weights[places]
    mean, variance = loops.column_moments(some, own_weights)
    if not (variance + np.abs(mean) * LARGEST_VALUE).max() < LARGEST_VALUE**2 / X.rows:
        check_values(X)
    typical = loops.typical_steps(X.take(spread_places(X.rows, min(32, X.rows))))
    return Survey(mean, variance, float((np.sqrt(variance) / typical).max()))


def spread_places(rows: int, count: int) -> Array:
    """One in each of `count` equal stretches, placed by the golden ratio so as to miss no cycle."""
    turns = np.arange(count)
    return ((turns + turns * 0.618034 % 1) * (rows / count)).astype(np.int64)


def stride_for(step: int) -> int:
    """The largest step up to `step` that no short cycle in the rows can keep time with."""
    while step > 1 and not all(step % cycle for cycle in (2, 3, 5, 7)):
        step -= 1
    return max(step, 1)
