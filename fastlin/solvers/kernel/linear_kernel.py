"""C-SVC or ε-SVR with the linear kernel, by the solvers that keep w: SMO crawls on raw data.

Either has Σβ = 0, and variables between zero and a bound of sign s. Such a variable is the dual of
a hinge max(0, s (p − f)), which is that of the class s with an offset of s − p on its score.
"""

from collections.abc import Iterator

import numpy as np

from fastlin._native import loops
from fastlin.data.examples import Examples
from fastlin.data.kernels import KernelMatrix
from fastlin.data.matrices import Array, scores
from fastlin.objectives.losses import LOSSES
from fastlin.objectives.penalties import Penalty
from fastlin.objectives.problem import Problem
from fastlin.solvers.kernel.dual import Iterate
from fastlin.solvers.kernel.smo import Smo
from fastlin.solvers.linear.choose import driver_for
from fastlin.solvers.monitor import Monitor, Outcome, Stop


class LinearDual:
    """Fills in `point` and `weights`, whose scores are taken about the matrix's centre."""

    def __init__(self, matrix: KernelMatrix, point: Iterate, threads: int) -> None:
        self.matrix = matrix
        self.point = point
        self.threads = threads
        self.X = matrix.X
        self.places = point.problem.rows  # each variable's row of self.X
        if point.problem.has_twins:
            self.X = self.X.take(self.places)
            self.places = np.arange(len(self.places))
        elif 2 * len(self.places) <= self.X.rows:  # a minority is worth copying out
            self.X = loops.Matrix(self.X.source[self.places])
            self.places = np.arange(len(self.places))

    def solve(self, tol: float, monitor: Monitor) -> Outcome:
        """Tightens the solvers' gap until their α meets the SVM's own condition."""
        point, problem = self.point, self.point.problem
        costs = problem.upper - problem.lower
        signs = np.sign(problem.lower + problem.upper if problem.has_twins else problem.linear)
        primal = self._primal(signs, costs)
        first_gap = min(max(10 * tol**2, 1e-5), 1e-2)
        for alpha, theta, ended in _ever_closer(primal, first_gap, monitor):  # noqa: B007
            alpha = alpha[self.places]
            alpha = np.where(alpha > costs * (1 - 1e-12), costs, alpha)
            point.beta[:] = loops.balanced(signs * alpha, problem.lower, problem.upper)
            self._use(self.sum_of_rows())
            if point.violation() <= tol or ended.stop in (Stop.MAX_ITER, Stop.MAX_TIME):
                break
        else:
            self._polish(tol, monitor)
        objective = float(point.beta @ problem.linear - self.weights @ self.weights / 2)
        met = point.violation() <= tol
        if not met:  # large columns magnify even α's last digit, but not w's
            self._use(theta[0, :-1].copy())
            # Only the gap ties that w to α.
            met = point.violation() <= tol and ended.gap <= max(first_gap, tol)
        stop = None if met else ended.stop or Stop.PRECISION
        return Outcome(objective, point.violation(), ended.iterations, stop)

    def sum_of_rows(self) -> Array:
        """Σ βᵢ(xᵢ − centre), which is w if Σβ = 0."""
        beta = np.bincount(self.places, self.point.beta, self.X.rows)
        return loops.weighted_sum(self.X, beta, self.matrix.centre, self.threads)

    def _primal(self, signs: Array, costs: Array) -> Problem[Examples]:
        C = costs.max()
        targets = np.zeros(self.X.rows)
        weights = np.zeros(self.X.rows)
        targets[self.places] = signs > 0
        weights[self.places] = costs / C if C < np.inf else costs > 0
        loss, scale = (LOSSES["hinge"], float(C)) if C < np.inf else (LOSSES["hard_margin"], 1.0)
        penalty = Penalty.elastic_net(self.X.columns, 1 / scale, intercept=True)
        offsets = (
            (signs - self.point.problem.linear)[None] if self.point.problem.has_twins else None
        )
        examples = Examples(self.X, targets, 1, self.threads, weights, None, offsets)
        return Problem(examples, loss, penalty, scale)

    def _use(self, weights: Array) -> None:
        self.weights = weights
        values = scores(self.X, weights, -float(weights @ self.matrix.centre), self.threads)
        self.point.gradient[:] = self.point.problem.linear - values[self.places]

    def _polish(self, tol: float, monitor: Monitor) -> None:
        """What is left is noise in α along the largest columns, which SMO mends quickly."""
        trial = self.point.restricted(np.arange(len(self.places)))
        if (
            self.matrix.rounding[False] * np.linalg.norm(trial.beta) > tol
            or trial.problem.upper.max() == np.inf
        ):
            return
        if Smo(self.matrix, trial, 0, self.threads).solve(tol / 2, monitor.branch(60)).gap <= tol:
            self.point.beta[:] = trial.beta
            self._use(self.sum_of_rows())


def _ever_closer(
    problem: Problem[Examples], gap: float, monitor: Monitor
) -> Iterator[tuple[Array, Array, Outcome]]:
    """α and θ, at smaller and smaller gaps."""
    driver = driver_for(problem, None, monitor)
    while True:
        ended = driver.run(gap)
        slopes = np.zeros(problem.data.X.rows) if driver.dual is None else driver.dual.slopes[0]
        yield problem.scale * np.abs(slopes), driver.theta, ended
        if ended.stop or ended.gap < 1e-11:
            return
        gap = min(gap, ended.gap) / 10
