"""Squared distances between all rows, from which the RBF kernel follows for any gamma and fold.

With many features a kernel value costs far more than reading one, so each is computed only once.
"""

from copy import copy
from functools import lru_cache, partial
from threading import Lock

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import run_each
from fastlin.data.kernel_costs import PRECOMPUTED_COST
from fastlin.data.kernels import LARGEST_EXPONENT, Kernel, KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.tuning import search as tuning

KEPT_KERNELS = 2  # tasks come in the order of gamma, so threads are seldom further apart
BLOCK = 256  # rows
LEAST_EXPONENT = -62.0  # as in the compiled kernel, to keep clear of subnormal numbers


def repay_sharing(kernels: KernelMatrix, tasks: int, cache_bytes: float) -> bool:
    X = kernels.X
    needed = 8.0 * X.rows * ((1 + KEPT_KERNELS) * X.rows + X.columns * (not kernels.wide))
    is_dear = kernels.entry_cost > tuning.DEAR_KERNEL * PRECOMPUTED_COST
    return is_dear and tasks >= tuning.SHARING_TASKS and needed <= cache_bytes


class Distances:
    def __init__(self, kernels: KernelMatrix, threads: int) -> None:
        self.squares = _squared_distances(kernels, threads)
        self.squared_radius = kernels.squared_radius
        self._lock = Lock()
        self._of_gamma = lru_cache(KEPT_KERNELS)(partial(_rbf, self.squares))

    def in_place_of(self, kernels: KernelMatrix) -> KernelMatrix:
        """The same RBF kernel as a precomputed one, unless cancellation would spoil that."""
        gamma = kernels.kernel.gamma
        if gamma * self.squared_radius > LARGEST_EXPONENT:
            return kernels
        with self._lock:
            given = copy(self._of_gamma(gamma))
        inherited = kernels.rounding[False]
        given.rounding = {single: error + inherited for single, error in given.rounding.items()}
        return given


def _rbf(squares: Array, gamma: float) -> KernelMatrix:
    values = squares * -gamma
    np.exp(np.maximum(values, LEAST_EXPONENT, out=values), out=values)
    return KernelMatrix(Kernel("precomputed"), loops.Matrix(values.T), 1)  # it is read by columns


def _squared_distances(kernels: KernelMatrix, threads: int) -> Array:
    """‖x‖² + ‖z‖² − 2x·z about the kernel's centre, in float64 and exactly symmetric."""
    rows, count = kernels.X.source, kernels.X.rows
    if kernels.wide:
        rows = rows.astype(float, copy=False)
    else:
        rows = (rows.toarray() if kernels.X.sparse else rows) - kernels.centre
    norms, squares = loops.squared_norms(loops.Matrix(rows), threads), np.empty((count, count))

    def fill(first: int) -> None:
        block = slice(first, first + BLOCK)
        products = rows[block] @ rows[first:].T
        products = products.toarray() if kernels.wide else products
        found = np.maximum(norms[block, None] + norms[first:] - 2 * products, 0)
        own = np.triu(found[:, :BLOCK], 1)
        found[:, :BLOCK] = own + own.T
        squares[block, first:], squares[first:, block] = found, found.T

    run_each(fill, range(0, count, BLOCK), threads)
    return squares
