"""Cholesky factors of Gram matrices: in float32 while that is accurate enough, then float64."""

from collections.abc import Callable

import numpy as np

from fastlin._native import cholesky
from fastlin.data.matrices import Array

# Applies about H⁻¹ to k × variables, and leaves them as they are.
Inverse = Callable[[Array], Array]

SINGLE_DAMPING, DOUBLE_DAMPING = 2e-7, 1e-15  # about the rounding error of a Gram matrix
SINGLE_PIVOT = 2e-5  # a smaller pivot is mostly rounding error in float32


class Factors:
    """Of build(single) + diag(ridge), where `build` returns a stack of upper triangles."""

    def __init__(
        self, build: Callable[[bool], Array], ridge: Array, single: bool = False, threads: int = 1
    ) -> None:
        self.single, self.threads = single, threads
        damping = DOUBLE_DAMPING
        while True:
            self._stack = build(self.single)
            own_damping = SINGLE_DAMPING if self.single else damping
            self.pivot = cholesky.factor(self._stack, ridge, own_damping, threads)
            if self.pivot > (SINGLE_PIVOT if self.single else 0):
                return
            del self._stack
            if self.single:
                self.single = False
            elif damping < 1:
                damping *= 30
            else:
                raise ValueError("The curvature overflows: rescale X, C or the weights.")

    @staticmethod
    def of(matrix: Array, ridge: Array | float = 0.0, threads: int = 1) -> "Factors":
        ridges = np.zeros(len(matrix)) + ridge
        return Factors(lambda _: matrix[None].copy(), ridges, threads=threads)

    def lower(self) -> Array:
        """The first factor L, of LLᵀ."""
        return np.ascontiguousarray(np.triu(self._stack[0]).T)

    def __call__(self, lines: Array) -> Array:
        """Solves for each line with its own factor, or the only one; or for all as one vector."""
        shape = -1, self._stack.shape[1]
        if not self.single:
            solved = np.array(lines, order="C").reshape(shape)
            cholesky.solve(self._stack, solved, self.threads)
            return solved.reshape(lines.shape)
        size = np.abs(lines).max() or 1.0  # keeps them within float32's range
        solved = (lines / size).astype(np.float32, order="C").reshape(shape)
        cholesky.solve(self._stack, solved, self.threads)
        return solved.reshape(lines.shape) * size
