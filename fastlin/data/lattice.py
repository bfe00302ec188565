"""Rows whose entries differ by whole multiples of one unit, as pixels, counts and indicators do.

Their squared distances are exact in 16-bit arithmetic, which is twice as fast as float32.
"""

from typing import NamedTuple

import numpy as np

from fastlin._native import loops
from fastlin.data.matrices import Array, Matrix

FARTHEST = 23_000  # units from the centre; a squared distance then fits in 31 bits
SAMPLED_ROWS = 32


class Lattice(NamedTuple):
    centre: Array
    unit: float
    tolerance: float  # how far off it an entry may be

    def paired(self, X: Matrix, threads: int) -> Matrix | None:
        """A 16-bit copy of the rows, if they all lie on it."""
        rows, misfit, farthest = loops.pair_columns(X, self.centre, self.unit, threads)
        return loops.Matrix(rows) if misfit <= self.tolerance and farthest <= FARTHEST else None


def some_rows(X: Matrix) -> Array:
    """A few, evenly spread, as a dense float64 copy."""
    some = X.every(X.rows // SAMPLED_ROWS + 1).copy()
    return np.asarray(some.toarray() if X.sparse else some, float)


def find_lattice(X: Matrix, mean: Array, tolerance: float) -> Lattice | None:
    """From a few rows. Its centre is the point nearest to the mean."""
    rows = some_rows(X)
    steps = np.abs(rows - rows[0])
    steps = steps[steps > 2 * tolerance]
    if not len(steps):
        return None
    counts = np.rint(steps / steps.min())
    # The least step itself has been rounded. No `@` here: BLAS would wake threads that then spin.
    unit = float((steps * counts).sum() / np.square(counts).sum())
    origin = (rows - unit * np.rint((rows - rows[0]) / unit)).mean(axis=0)
    centre = origin + unit * np.rint((mean - origin) / unit)
    lattice = Lattice(centre, unit, tolerance)
    return lattice if lattice.paired(loops.Matrix(rows), 1) else None
