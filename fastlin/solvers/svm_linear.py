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
from fastlin.solvers.svm_dual import Dual


def solve(matrix: KernelMatrix, dual: Dual, tol: float, threads: int, monitor: Monitor) -> Outcome:
    """Tightens the solvers' gap until their α meets the SVM's own condition."""
    X, places, costs = matrix.X, dual.rows, dual.upper - dual.lower
    if 2 * len(places) <= X.rows:  # a minority is worth copying out
        X, places = loops.Matrix(X.source[places]), np.arange(len(places))
    C, labels, weights = float(costs.max()), np.zeros(X.rows, np.int32), np.zeros(X.rows)
    labels[places], weights[places] = dual.signs > 0, costs / C if C < np.inf else costs > 0
    problem = Problem(Examples(X, labels, loops.Loss.HINGE, 1, threads, weights), C, True)
    for alpha, ended in _ever_closer(problem, min(max(10 * tol**2, 1e-5), 1e-2), monitor):
        alpha, beta = alpha[places], np.zeros(X.rows)
        alpha = np.where(alpha > costs * (1 - 1e-12), costs, alpha)
        dual.beta[:] = beta[places] = dual.balanced(dual.signs * alpha)
        w = loops.weighted_sum(X, beta, matrix.centre, threads)
        dual.gradient[:] = dual.signs - scores(X, w, -float(w @ matrix.centre), threads)[places]
        violation = dual.violation()
        if violation <= tol or ended.stop in (Stop.MAX_ITER, Stop.MAX_TIME):
            break
    stop = None if violation <= tol else ended.stop or Stop.PRECISION
    return Outcome(float(dual.beta @ dual.signs - w @ w / 2), violation, ended.iterations, stop)


def _ever_closer(
    problem: Problem[Examples], gap: float, monitor: Monitor
) -> Iterator[tuple[Array, Outcome]]:
    start = None
    if is_wide(problem) and (descent := DualDescent(problem)).is_promising:
        while True:
            ended = descent.run(gap, monitor)
            yield np.abs(descent.state.duals[:, 0]), ended
            if ended.stop or gap <= FINEST_TOL:
                break
            gap = max(gap / 10, FINEST_TOL)
        start = descent.theta if ended.gap < 0.5 else None
    lagrangian = Lagrangian(problem, start, monitor)
    while True:
        ended = lagrangian.run(gap, monitor)
        yield lagrangian.alpha, ended
        if ended.stop or ended.gap < 1e-11:
            return
        gap = min(gap, ended.gap) / 10
