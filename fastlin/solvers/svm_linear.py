"""The linear kernel's dual, by the solvers that keep w: SMO would crawl on large or raw data."""

from collections.abc import Iterator

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array, scores
from fastlin.solvers.dual_descent import FINEST_TOL, DualDescent
from fastlin.solvers.lagrangian import Lagrangian
from fastlin.solvers.linear import is_wide
from fastlin.solvers.monitor import Monitor, Outcome, Stop
from fastlin.solvers.problem import Problem
from fastlin.solvers.smo import Smo
from fastlin.solvers.svm_dual import Dual


class LinearDual:
    """Fills in `dual` and `weights`, whose scores are taken about the matrix's centre."""

    def __init__(self, matrix: KernelMatrix, dual: Dual, threads: int) -> None:
        self.matrix, self.dual, self.threads = matrix, dual, threads
        self.X, self.places = matrix.X, dual.rows
        if 2 * len(dual.rows) <= self.X.rows:  # a minority is worth copying out
            self.X, self.places = loops.Matrix(self.X.source[dual.rows]), np.arange(len(dual.rows))

    def solve(self, tol: float, monitor: Monitor) -> Outcome:
        """Tightens the solvers' gap until their α meets the SVM's own condition."""
        dual, costs = self.dual, self.dual.upper - self.dual.lower
        first_gap = min(max(10 * tol**2, 1e-5), 1e-2)
        for alpha, theta, ended in _ever_closer(self._problem(costs), first_gap, monitor):  # noqa: B007
            alpha = alpha[self.places]
            alpha = np.where(alpha > costs * (1 - 1e-12), costs, alpha)
            dual.beta[:] = dual.balanced(dual.signs * alpha)
            self._use(self.sum_of_rows())
            if dual.violation() <= tol or ended.stop in (Stop.MAX_ITER, Stop.MAX_TIME):
                break
        else:
            self._polish(tol, monitor)
        objective = float(dual.beta @ dual.signs - self.weights @ self.weights / 2)
        if dual.violation() > tol:  # large columns magnify even α's last digit, but not w's
            self._use(theta[0, :-1].copy())
        met = dual.violation() <= tol and ended.gap <= max(first_gap, tol)
        stop = None if met else ended.stop or Stop.PRECISION
        return Outcome(objective, dual.violation(), ended.iterations, stop)

    def sum_of_rows(self) -> Array:
        """w = Σ βᵢxᵢ."""
        beta = np.zeros(self.X.rows)
        beta[self.places] = self.dual.beta
        return loops.weighted_sum(self.X, beta, self.matrix.centre, self.threads)

    def _problem(self, costs: Array) -> Problem[Examples]:
        C, labels, weights = costs.max(), np.zeros(self.X.rows, np.int32), np.zeros(self.X.rows)
        labels[self.places] = self.dual.signs > 0
        weights[self.places] = costs / C if C < np.inf else costs > 0
        examples = Examples(self.X, labels, loops.Loss.HINGE, 1, self.threads, weights)
        return Problem(examples, float(C), intercept=True)

    def _use(self, weights: Array) -> None:
        self.weights = weights
        values = scores(self.X, weights, -float(weights @ self.matrix.centre), self.threads)
        self.dual.gradient[:] = self.dual.signs - values[self.places]

    def _polish(self, tol: float, monitor: Monitor) -> None:
        """What is left is noise in α along the largest columns, which SMO mends quickly."""
        trial = self.dual.take(np.arange(len(self.places)))
        if (
            self.matrix.rounding[False] * np.linalg.norm(trial.beta) > tol
            or trial.upper.max() == np.inf
        ):
            return
        if Smo(self.matrix, trial, 0, self.threads).solve(tol / 2, monitor.branch(60)).gap <= tol:
            self.dual.beta[:] = trial.beta
            self._use(self.sum_of_rows())


def _ever_closer(
    problem: Problem[Examples], gap: float, monitor: Monitor
) -> Iterator[tuple[Array, Array, Outcome]]:
    """α and θ, at smaller and smaller gaps."""
    start = None
    if is_wide(problem) and (descent := DualDescent(problem)).is_promising:
        while True:
            ended = descent.run(gap, monitor)
            yield np.abs(descent.state.duals[:, 0]), descent.theta, ended
            if ended.stop or gap <= FINEST_TOL:
                break
            gap = max(gap / 10, FINEST_TOL)
        start = descent.theta if ended.gap < 0.5 else None
    lagrangian = Lagrangian(problem, start, monitor)
    while True:
        ended = lagrangian.run(gap, monitor)
        yield lagrangian.alpha, lagrangian.solution, ended
        if ended.stop or ended.gap < 1e-11:
            return
        gap = min(gap, ended.gap) / 10
