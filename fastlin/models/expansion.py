"""A kernel model's support vectors, checked and laid out once for the compiled loops."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fastlin._native import loops
from fastlin._native.threads import one_thread
from fastlin.data.kernels import ERROR_BOUND, Kernel, KernelMatrix
from fastlin.data.matrices import Array, Matrix, as_matrix
from fastlin.models.pairs import pair_classes

MOST_SUMS = 500_000  # held at a time: about k² for each row
LATTICE_ROWS = 500  # from so many, it pays to see if they lie on one with the support vectors


class Expansion:
    """Σ βₛ K(support vector s, x), for each pair of classes.

    `dual_coef` is (classes − 1) × support vectors. `quick_error` bounds a float32 score's error.
    """

    def __init__(
        self, kernel: Kernel, vectors: Any, support: Array, n_support: Array, dual_coef: Array
    ) -> None:
        self.dual_coef = np.array(dual_coef, float)
        self.starts = np.append(0, np.cumsum(n_support, dtype=np.int64))
        given = kernel.name == "precomputed"
        self.sources = np.array(support, np.int64) if given else np.arange(len(support))
        self.matrix = None
        self.quick_error = np.inf
        if len(support) and not given and not callable(kernel.name):
            with one_thread():
                self.matrix = KernelMatrix(kernel, as_matrix(vectors), 1)
        if (
            self.dual_coef.shape != (len(n_support) - 1, len(support))
            or self.starts[-1] != len(support)
            or min(np.min(n_support), kernel.degree) < 0
            or (self.matrix and self.matrix.X.rows != len(support))
        ):
            raise ValueError("The model's arrays do not fit together; some were changed.")
        if self.matrix and kernel.name == "rbf":
            squares = np.add.reduceat(self.dual_coef**2, self.starts[:-1][n_support > 0], 1)
            largest_norm = np.sqrt(2 * squares.max())  # of any pair's β
            self.quick_error = ERROR_BOUND * self.matrix.rounding[True] * largest_norm
        self._compiled: dict[tuple[bool, bool], loops.KernelSums] = {}

    @cached_property
    def _on_lattice(self) -> KernelMatrix:
        assert self.matrix is not None
        return self.matrix.on_lattice(4 * LATTICE_ROWS * len(self.sources), 1)

    def scores(self, X: Matrix, rows: Array, quick: bool, threads: int) -> Iterator[Array]:
        """Pairs × rows, without intercepts, a batch of rows at a time. `quick`: in float32."""
        k = len(self.starts) - 1
        matrix = self.matrix or KernelMatrix(Kernel("precomputed"), X, threads)
        in_range = self.matrix or ((self.sources >= 0) & (self.sources < X.columns)).all()
        if X.columns != matrix.X.columns or not in_range:
            raise ValueError("X does not match the model's support vectors.")
        lattice = self._on_lattice.lattice if quick and len(rows) >= LATTICE_ROWS else None
        step = min(matrix.targets_per_call(len(self.sources), threads), max(MOST_SUMS // k**2, 4))
        first, second = pair_classes(k)
        compiled = self._compiled if self.matrix else {}  # a given kernel's serve only this X
        for start in range(0, len(rows), step):
            own, targets, some = matrix, X, rows[start : start + step]
            if lattice and (paired := lattice.paired(X.take(some), threads)):
                own, targets, some = self._on_lattice, paired, np.arange(len(some))
            if (way := (quick, own.lattice is not None)) not in compiled:
                compiled[way] = loops.KernelSums(
                    *own.plan(quick), self.sources, self.starts, self.dual_coef, threads
                )
            sums = compiled[way](targets, some, threads)
            scores = sums[first, second - 1] + sums[second, first]
            if not np.isfinite(scores).all():
                raise ValueError("Kernel values overflow: X is far outside the training data.")
            yield scores
