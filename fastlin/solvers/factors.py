"""Cholesky factors of Gram matrices: in float32 while that is accurate enough, then float64."""

from collections.abc import Callable

import numpy as np

from fastlin._native import cholesky
from fastlin.data.matrices import Array

SINGLE_DAMPING, DOUBLE_DAMPING = 2e-7, 1e-15  # about the rounding error of a Gram matrix
SINGLE_PIVOT = 2e-5  # a smaller pivot is mostly rounding error in float32
NOTHING = np.empty((0, 0, 0))


class Factors:
    def __init__(self, single: bool, threads: int) -> None:
        self.single, self.threads = single, threads
        self._damping = DOUBLE_DAMPING
        self._stack = NOTHING

    def update(self, build: Callable[[bool], Array], ridge: Array) -> None:
        """Factors build(single) + ridge, where `build` returns a stack of upper triangles."""
        while True:
            self._stack = NOTHING  # free it first
            self._stack = build(self.single)
            damping = SINGLE_DAMPING if self.single else self._damping
            pivot = cholesky.factor(self._stack, ridge, damping, self.threads)
            if pivot > (SINGLE_PIVOT if self.single else 0):
                return
            if self.single:
                self.single = False
            elif self._damping < 1:
                self._damping *= 30
            else:
                raise ValueError("The curvature overflows: rescale X, C or the weights.")

    def solve(self, lines: Array) -> Array:
        """H⁻¹ times each line, with the line's own factor or the only one. May overwrite them."""
        if not self.single:
            cholesky.solve(self._stack, lines, self.threads)
            return lines
        size = np.abs(lines).max() or 1.0  # keeps them within float32's range
        scaled = (lines / size).astype(np.float32)
        cholesky.solve(self._stack, scaled, self.threads)
        return scaled * size
