"""The two-class SVM with a bias, by its dual: chooses between SMO and the linear solvers."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers.monitor import InseparableError, Monitor, Outcome
from fastlin.solvers.smo import Smo
from fastlin.solvers.svm_dual import Dual
from fastlin.solvers.svm_linear import LinearDual

SMO_FIRST = 1000  # rows up to which SMO gets a short try with the linear kernel
SHORT_TRY = 25  # iterations


class Machine:
    """f(x) = Σ βᵢ K(xᵢ, x) + bias, with the kernel taken about the matrix's centre."""

    def __init__(self, matrix: KernelMatrix, dual: Dual, cache_bytes: float, threads: int) -> None:
        self.matrix, self.dual, self.threads = matrix, dual, threads
        self.smo = Smo(matrix, dual, cache_bytes, threads)
        self.by_smo = matrix.kind != loops.KernelKind.LINEAR

    @cached_property
    def _linear(self) -> LinearDual:
        return LinearDual(self.matrix, self.dual, self.threads)

    def weights(self) -> Array:
        """For the linear kernel."""
        return self._linear.sum_of_rows() if self.by_smo else self._linear.weights

    def solve(self, tol: float, monitor: Monitor, smo_first: bool = False) -> Outcome:
        if self.by_smo:
            return self.smo.solve(tol, monitor)
        mild = len(self.dual.rows) <= SMO_FIRST and self.dual.upper.max() * self.matrix.radius < 1e4
        if smo_first or mild:
            budget = SHORT_TRY if monitor.max_iter is None else min(monitor.max_iter, SHORT_TRY)
            with suppress(InseparableError):  # the linear solvers can resolve a thinner margin
                outcome = self.smo.solve(tol, monitor.branch(budget))
                self.by_smo = outcome.stop is None
        if self.by_smo:
            monitor.iterations = outcome.iterations
        else:
            outcome = self._linear.solve(tol, monitor)
        monitor.record(outcome.objective, outcome.gap)
        return outcome

    def held_out_scores(self, folds: Array, tol: float, monitor: Monitor) -> Array:
        """f on each fold's rows, refitted without them. This uses up the solution in `dual`."""
        dual, full = self.dual, self.dual.take(np.arange(len(folds)))
        scores = full.signs - full.gradient + full.bias()
        positives, counts = np.count_nonzero(full.signs > 0), np.bincount(folds)
        if min(positives, len(folds) - positives) < len(counts):  # too few to hold any out
            return scores
        for fold in range(len(counts)):
            held_out = folds == fold
            dual.beta[:], dual.gradient[:] = full.beta, full.gradient
            dual.lower[:], dual.upper[:] = np.where(held_out, 0.0, (full.lower, full.upper))
            if self.by_smo:
                self.smo.move(dual.balanced(full.beta * ~held_out))
                self.smo.solve(tol, monitor.branch())
            else:
                self._linear.solve(tol, monitor.branch())
            # A fold's own bias can be anywhere in a wide range, so match the full model's instead.
            change = full.gradient - dual.gradient
            scores[held_out] += change[held_out] - change.sum() / len(change)
        return scores
