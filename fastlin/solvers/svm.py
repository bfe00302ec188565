"""The two-class SVM with a bias, by its dual: chooses between SMO and the linear solvers."""

from dataclasses import replace

import numpy as np

from fastlin._native import loops
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array
from fastlin.solvers import svm_linear
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.smo import Smo
from fastlin.solvers.svm_dual import Dual

SMO_FIRST = 1000  # rows up to which SMO gets a short try with the linear kernel


class Machine:
    """f(x) = Σ βᵢ K(xᵢ, x) + bias, with the kernel taken about the matrix's centre."""

    def __init__(self, matrix: KernelMatrix, dual: Dual, cache_bytes: float, threads: int) -> None:
        self.matrix, self.dual, self.threads = matrix, dual, threads
        self.smo = Smo(matrix, dual, cache_bytes, threads)
        self.by_smo = matrix.kind != loops.KernelKind.LINEAR

    def solve(self, tol: float, monitor: Monitor) -> Outcome:
        if self.by_smo:
            return self.smo.solve(tol, monitor)
        if len(self.dual.rows) <= SMO_FIRST and self.dual.upper.max() * self.matrix.radius < 1e4:
            outcome = self.smo.solve(tol, monitor.branch(min(monitor.max_iter or 25, 25)))
            self.by_smo = outcome.stop is None
        if self.by_smo:
            monitor.iterations = outcome.iterations
        else:
            outcome = svm_linear.solve(self.matrix, self.dual, tol, self.threads, monitor)
        if outcome.stop is Stop.PRECISION:
            # What remains is rounding error in α, magnified by large columns. SMO mends that fast.
            polished = self.smo.solve(tol, monitor.branch(60))
            stop = Stop.PRECISION if polished.stop is Stop.MAX_ITER else polished.stop
            outcome = replace(polished, iterations=outcome.iterations, stop=stop)
        monitor.record(outcome.objective, outcome.gap)
        return outcome

    def held_out_scores(self, folds: Array, tol: float, monitor: Monitor) -> Array:
        """f on each fold's rows, refitted without them. This uses up the solution in `dual`."""
        dual, full = self.dual, self.dual.take(np.arange(len(folds)))
        scores = np.empty(len(folds))
        for fold in np.flatnonzero(np.bincount(folds)):
            held_out = folds == fold
            dual.beta[:], dual.gradient[:] = full.beta, full.gradient
            dual.lower[:], dual.upper[:] = np.where(held_out, 0.0, (full.lower, full.upper))
            if not (dual.lower.any() and dual.upper.any()):  # one class is left, or none
                scores[held_out] = np.sign(dual.signs[~held_out].sum())
                continue
            if self.by_smo:
                self.smo.move(dual.balanced(full.beta * ~held_out))
                self.smo.solve(tol, monitor.branch())
            else:
                svm_linear.solve(self.matrix, dual, tol, self.threads, monitor.branch())
            scores[held_out] = (dual.signs - dual.gradient)[held_out] + dual.bias()
        return scores
